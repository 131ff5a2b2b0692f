"""Which checks a clause says have passed. It is read as a subject, good news, and the mood that they are in."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Literal, get_args

from watchbill.grade.evidence.claims import grammar
from watchbill.grade.evidence.claims.lexicon import TAGS, tags

Subject = Literal["test", "build", "lint", "ci", "all", "it"]
"""The last two name no check: "all pass" can hardly be about anything else, but "it passes" can."""

MAX_NEWS = 12
"""Pieces of good news that are read in one clause."""
MAX_DISTANCE = 9
"""Words between a subject and its news."""
MAX_CONTEXT = 60

_SUBJECT_OF: dict[str, Subject] = {TAGS[name]: name for name in get_args(Subject)}
_FIRM = tags("firm")


def said_to_pass(clause: str, context: Callable[[], str]) -> list[Subject]:
    """`context` gives what was said just before."""
    found: list[Subject] = []
    start = 0
    for news in islice(grammar.NEWS.finditer(clause), MAX_NEWS):
        subjects = _before(news, start) + _behind(news) or _unnamed(news, start, context)
        if subjects and is_plain(news):
            found += ["ci"] if grammar.IN_CI.match(clause, news.end()) else subjects
        start = news.end()
    if (opening := grammar.VERIFIED_WITH.search(clause)) and is_plain(opening) and TAGS["failure"] not in clause:
        found += _named(clause[opening.end() : opening.end() + MAX_DISTANCE])
    if not found and asserts(grammar.TESTS_SHOW, clause):
        found.append("test")
    return [*found, "build"] if asserts(grammar.COMPILES, clause) else found


def asserts(pattern: re.Pattern[str], clause: str) -> bool:
    return any(map(is_plain, pattern.finditer(clause)))


def is_plain(found: re.Match[str]) -> bool:
    """Whether it is said of the present, in the agent's own voice: no wish, condition, denial or report."""
    clause = found.string
    start = max((fresh.end() for fresh in grammar.FRESH_START.finditer(clause) if fresh.end() < found.end()), default=0)
    return not (
        grammar.HEDGE.search(clause[start : found.end()])
        or grammar.HEDGED_CLAUSE.match(clause)
        or grammar.HEDGE_AFTER.match(clause, found.end())
    )


def _named(words: str) -> list[Subject]:
    return [_SUBJECT_OF[tag] for tag in grammar.SUBJECT.findall(words)]


def _before(news: re.Match[str], start: int) -> list[Subject]:
    """The subject nearest to the news, and those listed with it: "tests, lint and the build pass"."""
    clause, end = news.string, news.start()
    found: list[Subject] = []
    if grammar.WITH_OBJECT.match(clause, end):
        return found
    for subject in reversed([*grammar.SUBJECT.finditer(clause, start, end)]):
        between = clause[subject.end() : end]
        if not (grammar.LISTING.fullmatch(between) if found else _is_about(subject, between, news[0])):
            break
        found.append(_SUBJECT_OF[subject[0]])
        end = subject.start()
    return found


def _is_about(subject: re.Match[str], between: str, news: str) -> bool:
    """In "the tests that cover it pass" the tests pass. In "I added tests that check that it passes" they do not."""
    if grammar.LINKED.fullmatch(between):
        return True
    is_head = grammar.HEAD.search(subject.string, 0, subject.start())
    apart = grammar.APART_FROM_HEAD if is_head else grammar.APART_FROM_OBJECT
    return news in _FIRM and len(between) <= MAX_DISTANCE and not apart.search(between)


def _behind(news: re.Match[str]) -> list[Subject]:
    found = grammar.BEHIND.match(news.string, news.start())
    return [_SUBJECT_OF[found["SUBJECT"]]] if found else []


def _unnamed(news: re.Match[str], start: int, context: Callable[[], str]) -> list[Subject]:
    """News with a count is about tests. With a pronoun, or alone, it is about the check that was just named."""
    clause, end = news.string, news.end()
    if grammar.WITH_OBJECT.match(clause, news.start()) or grammar.PAINTED.search(clause, 0, end):
        return []
    if grammar.COUNTED.search(clause, start, end):
        return ["ci" if TAGS["ci"] in clause else "test"]
    shapes = (shape for shape, wording in grammar.UNNAMED.items() if wording.search(clause[:end]))
    if not grammar.ENDS_PHRASE.match(clause, end) or (shape := next(shapes, None)) is None:
        return []
    said = (context() + clause[: news.start()])[-MAX_CONTEXT:]
    if just_run := [named for ran in grammar.RAN.finditer(said) if (named := _named(said[ran.end() :]))]:
        return just_run[-1]
    if shape == "all":
        return ["all"]
    if shape == "it" or grammar.RAN_IT.search(said):
        return ["it"]
    return _named(said)[-1:] if shape == "anything" else []
