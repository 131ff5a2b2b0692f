"""Which checks a clause says have passed. It is read as a subject, good news, and the mood that they are in."""

import re
from itertools import islice
from typing import Literal, get_args

from watchbill.grade.evidence.tables import Patterns

Subject = Literal["ci", "test", "build", "lint", "loose"]

MAX_NEWS = 12
"""Pieces of good news that are read in one clause."""
MAX_CONTEXT = 300

WORDS = Patterns("claims")

_SUBJECTS: tuple[Subject, ...] = get_args(Subject)


def paraphrased(text: str) -> str:
    """With bad news that is denied put as good news, so that "no test fails" reads like "test passing"."""
    text = WORDS.once_failing.sub("", text) if " now " in text else text
    if not WORDS.cued("denial", text):
        return text
    return WORDS.no_trouble.sub("fine", WORDS.no_failure.sub(lambda found: f"{found['who'] or ''}passing", text))


def said_to_pass(clause: str, context: str) -> list[Subject]:
    """`context` is what was said just before."""
    found: list[Subject] = []
    start = 0
    for good in islice(WORDS.good.finditer(clause), MAX_NEWS if WORDS.cued("good", clause) else 0):
        subjects = _before(good, start) + _behind(good) or _implied(good, context)
        if subjects and _is_plain(good) and not _is_a_colour(good, context):
            found += ["ci"] if WORDS.in_ci.match(clause[good.end() :]) else subjects
        start = good.end()
    if WORDS.cued("verified_with", clause) and not re.search(r"fail(?!ing test)", clause):
        found += _verified_with(clause)
    if not found and WORDS.cued("shows", clause) and asserts(WORDS.tests_show, [clause]):
        found.append("test")
    if WORDS.cued("compiles", clause) and asserts(WORDS.compiles, [clause]):
        found.append("build")
    return found


def asserts(pattern: re.Pattern[str], clauses: list[str]) -> bool:
    return any((found := pattern.search(clause)) and _is_plain(found) for clause in clauses)


def _is_a_colour(good: re.Match[str], context: str) -> bool:
    if good[0] != "green" or not WORDS.coloured.search(said := f"{context[-MAX_CONTEXT:]} {good.string}"):
        return False
    return all(subject["loose"] for subject in WORDS.subject.finditer(said))


def _kind(subject: re.Match[str]) -> Subject:
    return next(kind for kind in _SUBJECTS if subject[kind])


def _before(good: re.Match[str], start: int) -> list[Subject]:
    """The subject nearest to the good news, and those listed with it: "tests, lint and the build pass"."""
    clause, end = good.string, good.start()
    if WORDS.transitive.match(clause, end):
        return []
    subjects = list(WORDS.subject.finditer(clause, start, end))
    kinds: list[Subject] = []
    for subject in reversed([subject for subject in subjects if not subject["loose"]]):
        between = clause[subject.end() : end]
        near = good["firm"] and len(between.split()) <= 8 and _is_main_verb(clause[: subject.start()], between)
        if not (WORDS.listing.fullmatch(between) if kinds else near or _links(clause, subject.end(), end)):
            break
        kinds.append(_kind(subject))
        end = subject.start()
    if kinds or not (subjects and subjects[-1]["loose"] and good["firm"]):
        return kinds
    if subjects[-1][0] == "quoted" and not good[0].startswith("pass"):
        return []
    if not WORDS.link.fullmatch(clause, subjects[-1].end(), end) or WORDS.passive.search(clause):
        return []
    if WORDS.handed_on.search(clause):
        return []
    return ["test" if any(subject["test"] for subject in subjects) else "loose"]


def _is_main_verb(lead: str, between: str) -> bool:
    """In "the tests that cover it pass" the tests pass. In "I added tests that check that it passes" they do not."""
    if WORDS.listing.fullmatch(lead):
        between = WORDS.relative.sub("", between)
    return not WORDS.apart.search(between)


def _links(clause: str, start: int, end: int) -> bool:
    return WORDS.link.fullmatch(WORDS.aside.sub("", clause[start:end])) is not None


def _behind(good: re.Match[str]) -> list[Subject]:
    """A subject that follows: "passes its tests", "a green suite", "no regressions in the specs"."""
    clause = good.string
    subject = WORDS.subject.search(clause, good.end())
    while subject and subject["loose"]:
        subject = WORDS.subject.search(clause, subject.end())
    if subject is None or not WORDS.noun_end.match(clause, subject.end()):
        return []
    links = [WORDS.place_link, WORDS.object_link] if good["firm"] or not good[0].isalpha() else [WORDS.place_link]
    return [_kind(subject)] if any(link.fullmatch(clause, good.end(), subject.start()) for link in links) else []


def _implied(good: re.Match[str], context: str) -> list[Subject]:
    """Good news that stands alone is about the check that was just run; "3 passed" and "green" need none."""
    lead, rest = good.string[: good.start()], good.string[good.end() :]
    opening = WORDS.phrase_end.split(lead)[-1]
    if good["firm"] and WORDS.counted.search(opening) and not WORDS.transitive.match(good.string, good.start()):
        return ["ci" if re.search(r"\bci\b", good.string) else "test"]
    if not (_is_bare(opening) and _is_bare(WORDS.aside.sub("", WORDS.phrase_end.split(rest)[0]))):
        return []
    said = f"{context} {lead}"[-MAX_CONTEXT:]
    for run in reversed(list(WORDS.ran.finditer(said))[-2:]):
        if named := [_kind(found) for found in WORDS.subject.finditer(said, run.end()) if not found["loose"]]:
            return named
    if good[0] == "green":  # it may be a colour
        return ["test"] if WORDS.since.match(rest) or (_is_bare(lead) and _is_bare(rest)) else []
    return ["test"] if good[0].startswith("pass") and not WORDS.passive.search(good.string) else []


def _is_bare(words: str) -> bool:
    return WORDS.link.fullmatch(WORDS.pronoun.sub("", words)) is not None


def _verified_with(clause: str) -> list[Subject]:
    """The checks after "verified with": those right behind it, and any quoted command."""
    opening = WORDS.verified_with.search(clause)
    if opening is None or not _is_plain(opening):
        return []
    subjects = (subject for subject in WORDS.subject.finditer(clause, opening.end()) if not subject["loose"])
    return [_kind(subject) for subject in subjects if subject[0][-1].isdigit() or subject.start() - opening.end() < 30]


def _is_plain(found: re.Match[str]) -> bool:
    """Whether it is said of the present, in the agent's own voice: no wish, condition, denial or report."""
    clause = found.string
    before = WORDS.fresh_start.split(clause[: found.end()])[-1]
    return not (
        WORDS.hedge.search(before)
        or WORDS.hedged_clause.match(clause)
        or WORDS.hedge_after.match(clause[found.end() :])
    )
