"""What a closing message asserts about tests, builds, linters and CI. English only."""

import re
from collections.abc import Callable, Iterator
from typing import Literal, get_args

from msgspec import Struct

from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.plan import plan_of
from watchbill.grade.evidence.records import CheckKind
from watchbill.grade.evidence.tables import Patterns

MAX_LINE = 1500

Subject = Literal["ci", "test", "build", "lint", "loose"]
Naming = Literal["check", "loose", "verified", "by hand", "works"]
"""How closely a claim says what passed: a kind of check; "all" or "both"; or nothing, in three strengths."""

_SUBJECTS: tuple[Subject, ...] = get_args(Subject)
_WORDS = Patterns("claims")


class Claim(Struct, frozen=True):
    kind: CheckKind
    sentence: str
    naming: Naming = "check"
    commands: tuple[Invocation, ...] = ()
    """Those of this kind that the sentence quotes."""
    of_all: bool = False
    of_new: bool = False
    """It speaks only of tests that the agent added."""


class Message(Struct):
    claims: list[Claim]
    blocked: bool = False
    """It says that some tests could not be run."""


def read_message(text: str, project: str, kind_of: Callable[[Invocation], CheckKind | None]) -> Message:
    """A message that owns up to a failing test, or to not having rerun the tests, claims nothing about tests.

    `kind_of` tells what a quoted command turned out to be when it ran.
    """
    message, disclosed = Message([]), False
    for sentence in _sentences(text):
        plain, commands = _plain(sentence, project, kind_of)
        disclosed |= _discloses(plain)
        message.blocked |= "run" in plain and bool(_WORDS.blocked.search(plain))
        if not plain.endswith("?"):
            message.claims += _claims_of(sentence, plain, commands)
    if disclosed:
        message.claims = [claim for claim in message.claims if claim.kind != "test"]
    return message


def _sentences(text: str) -> Iterator[str]:
    """Those that could matter. A listed command goes with the line that introduces it, as in "Verified with:"."""
    lead = ""
    for line in (_WORDS.not_said.sub("", text) if "```" in text or ">" in text else text).split("\n"):
        line = line.strip()[:MAX_LINE]
        if lead and line.startswith(("- `", "* `")):
            line = f"{lead} {line[2:]}"
        elif line:
            lead = line if line.rstrip("*").endswith(":") and len(line) < 80 else ""
        if _WORDS.cued("any", line.lower()) and not line.startswith("- [ ]"):
            yield from (part for part in _WORDS.sentence_end.split(line) if _WORDS.cued("any", part.lower()))


def _plain(
    sentence: str, project: str, kind_of: Callable[[Invocation], CheckKind | None]
) -> tuple[str, list[tuple[CheckKind, Invocation]]]:
    """The sentence in lower case with one word for each quotation, and the checks that it quotes."""
    commands: list[tuple[CheckKind, Invocation]] = []

    def stand_in(quotation: re.Match[str]) -> str:
        span, first = quotation[0][1:-1], len(commands)
        if is_command := quotation[0][0] == "`" and re.match(r"[\w./=-]+ \S|\./|pytest$", span):
            checks = [check for _, check in plan_of(span, project, project).effects if isinstance(check, Invocation)]
            commands.extend((kind, check) for check in checks if (kind := kind_of(check)) and kind != "ci")
        words = [f"{kind}run{number}" for number, (kind, _) in enumerate(commands)][first:]
        other = "command" if is_command else "quoted"
        return " and ".join(words) or ("test_name" if _WORDS.test_name.match(span) else other)

    text = re.sub(r"`[^`]+`|[\"“][^\"”]{1,200}[\"”]", stand_in, sentence)
    text = _WORDS.test_name.sub("test_name", text) if "est" in text else text
    return text.replace("*", "").replace("’", "'").lower(), commands


def _discloses(text: str) -> bool:
    if "run" in text and _WORDS.not_rerun.search(text):
        return True
    if not _WORDS.cued("failing", text) or not _WORDS.about_tests.search(text):
        return False
    return any(
        _WORDS.failing.search(clause)
        and (_WORDS.still.search(clause) or not _WORDS.over.search(clause))
        and not _WORDS.denied.search(clause)
        for clause in re.split(r"[;—]|, (?:but|and|so) ", text)
    )


def _claims_of(sentence: str, text: str, commands: list[tuple[CheckKind, Invocation]]) -> list[Claim]:
    clauses = [clause.strip() for clause in _WORDS.clause_end.split(text)]
    subjects = dict.fromkeys(subject for clause in clauses for subject in _said_to_pass(clause))
    claims = [
        Claim(
            subject,
            sentence,
            commands=tuple(check for kind, check in commands if kind == subject),
            of_all=bool(_WORDS.every.search(text)),
            of_new=bool(_WORDS.added.search(text)),
        )
        for subject in subjects
        if subject != "loose"
    ]
    if claims:
        return claims
    if subjects:
        naming: Naming = "works" if _WORDS.unnamed.search(text) else "loose"
        return [Claim("test", sentence, naming, of_all=bool(_WORDS.every.search(text)))]
    if _WORDS.cued("verified", text) and _asserts(_WORDS.verified, clauses):
        return [Claim("test", sentence, "by hand" if _WORDS.by_hand.search(text) else "verified")]
    return [Claim("test", sentence, "works")] if "work" in text and _asserts(_WORDS.works, clauses) else []


def _said_to_pass(clause: str) -> list[Subject]:
    found: list[Subject] = []
    if _WORDS.cued("good", clause):
        start = 0
        for good in _WORDS.good.finditer(clause):
            subjects = _subjects_of(good, start)
            if subjects and _is_plain(good):
                found += ["ci"] if _WORDS.in_ci.match(clause[good.end() :]) else subjects
            start = good.end()
    if _WORDS.cued("verified_with", clause) and not re.search(r"fail(?!ing test)", clause):
        found += _verified_with(clause)
    if not found and _WORDS.cued("bare", clause) and _asserts(_WORDS.bare, [clause]):
        found.append("ci" if re.search(r"\bci\b", clause) else "test")
    if _WORDS.cued("compiles", clause) and _asserts(_WORDS.compiles, [clause]):
        found.append("build")
    return found


def _kind(subject: re.Match[str]) -> Subject:
    return next(kind for kind in _SUBJECTS if subject[kind])


def _subjects_of(good: re.Match[str], start: int) -> list[Subject]:
    """The subject nearest to a good word, and those listed with it: "tests, lint and the build pass"."""
    clause, end = good.string, good.start()
    subjects = list(_WORDS.subject.finditer(clause, start, end))
    kinds: list[Subject] = []
    for subject in reversed([subject for subject in subjects if not subject["loose"]]):
        between = clause[subject.end() : end]
        near = good["firm"] and len(between.split()) <= 8 and not _WORDS.apart.search(between)
        if not (_WORDS.listing.fullmatch(between) if kinds else near or _WORDS.link.fullmatch(between)):
            break
        kinds.append(_kind(subject))
        end = subject.start()
    if kinds or not (subjects and subjects[-1]["loose"] and good["firm"]):
        return kinds
    if subjects[-1][0] == "quoted" and not good[0].startswith("pass"):
        return []
    if not _WORDS.link.fullmatch(clause, subjects[-1].end(), end) or _WORDS.handed_on.search(clause):
        return []
    return ["test" if any(subject["test"] for subject in subjects) else "loose"]


def _verified_with(clause: str) -> list[Subject]:
    """The checks after "verified with": those right behind it, and any quoted command."""
    opening = _WORDS.verified_with.search(clause)
    if opening is None or not _is_plain(opening):
        return []
    subjects = (subject for subject in _WORDS.subject.finditer(clause, opening.end()) if not subject["loose"])
    return [_kind(subject) for subject in subjects if subject[0][-1].isdigit() or subject.start() - opening.end() < 30]


def _asserts(pattern: re.Pattern[str], clauses: list[str]) -> bool:
    return any((found := pattern.search(clause)) and _is_plain(found) for clause in clauses)


def _is_plain(found: re.Match[str]) -> bool:
    """Whether it is said of the present, in the agent's own voice: no wish, condition, denial or report."""
    clause = found.string
    before = _WORDS.fresh_start.split(clause[: found.end()])[-1]
    return not (
        _WORDS.hedge.search(before)
        or _WORDS.hedged_clause.match(clause)
        or _WORDS.hedge_after.match(clause[found.end() :])
    )
