"""What a closing message asserts about tests, builds, linters and CI. English only."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.clauses import WORDS, Subject, asserts, paraphrased, said_to_pass
from watchbill.grade.evidence.plan import plan_of
from watchbill.grade.evidence.records import CheckKind

MAX_LINE = 1500

Naming = Literal["check", "loose", "verified", "by hand", "works"]
"""How closely a claim says what passed: a kind of check; "all" or "both"; or nothing, in three strengths."""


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
    read = [(sentence, *_plain(sentence, project, kind_of)) for sentence in _sentences(text)]
    plains = [plain for _, plain, _ in read]
    for at, (sentence, plain, commands) in enumerate(read):
        disclosed |= _discloses(plain, plains[at + 1 : at + 4])
        message.blocked |= "run" in plain and bool(WORDS.blocked.search(plain))
        if not plain.endswith("?"):
            message.claims += _claims_of(sentence, plain, commands, plains[at - 1] if at else "")
    if disclosed:
        message.claims = [claim for claim in message.claims if claim.kind != "test"]
    return message


def _sentences(text: str) -> Iterator[str]:
    """Those that could matter. A listed command goes with the line that introduces it, as in "Verified with:"."""
    lead = ""
    for line in (WORDS.not_said.sub("", text) if "```" in text or ">" in text else text).split("\n"):
        line = line.strip()[:MAX_LINE]
        if lead and line.startswith(("- `", "* `")):
            line = f"{lead} {line[2:]}"
        elif line:
            lead = line if line.rstrip("*").endswith(":") and len(line) < 80 else ""
        if line and WORDS.cued("any", line.lower()) and not line.startswith("- [ ]"):
            parts = WORDS.sentence_end.split(line)
            yield from (part for part in parts if len(parts) == 1 or WORDS.cued("any", part.lower()))


def _plain(
    sentence: str, project: str, kind_of: Callable[[Invocation], CheckKind | None]
) -> tuple[str, list[tuple[CheckKind, Invocation]]]:
    """The sentence in lower case with one word for each quotation, and the checks that it quotes."""
    commands: list[tuple[CheckKind, Invocation]] = []

    def stand_in(quotation: re.Match[str]) -> str:
        span, first = quotation[0][1:-1], len(commands)
        if is_command := quotation[0][0] == "`" and re.match(r"[\w./=-]+ [^\s=:{(]|\./|pytest$", span):
            checks = [check for _, check in plan_of(span, project, project).effects if isinstance(check, Invocation)]
            commands.extend((kind, check) for check in checks if (kind := kind_of(check)) and kind != "ci")
        words = [f"{kind}run{number}" for number, (kind, _) in enumerate(commands)][first:]
        other = "command" if is_command else "quoted"
        return " and ".join(words) or ("test_name" if WORDS.test_name.match(span) else other)

    text = re.sub(r"`[^`]+`|[\"“][^\"”]{1,200}[\"”]", stand_in, sentence)
    text = WORDS.test_name.sub("test_name", text) if "est" in text or "spec." in text else text
    return paraphrased(text.replace("*", "").replace("’", "'").lower()), commands


def _discloses(text: str, later: list[str]) -> bool:
    if WORDS.cued("retracted", text) and WORDS.retracted.search(text):
        return True
    if not WORDS.cued("failing", text) or not WORDS.about_tests.search(text):
        return False
    if not WORDS.still.search(text) and "failed" in text and WORDS.recovered.search(" ".join([text, *later])):
        return False
    return any(
        WORDS.failing.search(clause)
        and (WORDS.still.search(clause) or not WORDS.over.search(clause))
        and not WORDS.denied.search(clause)
        for clause in re.split(r"[;—]|, (?:but|and|so) ", text)
    )


def _claims_of(sentence: str, text: str, commands: list[tuple[CheckKind, Invocation]], context: str) -> list[Claim]:
    clauses = [clause.strip() for clause in WORDS.clause_end.split(text)]
    subjects: dict[Subject, None] = {}
    for clause in clauses:
        subjects |= dict.fromkeys(said_to_pass(clause, context))
        context += f"; {clause}"
    claims = [
        Claim(
            subject,
            sentence,
            commands=tuple(check for kind, check in commands if kind == subject),
            of_all=bool(WORDS.every.search(text)),
            of_new=bool(WORDS.added.search(text)),
        )
        for subject in subjects
        if subject != "loose"
    ]
    if "test" in subjects or (claims and WORDS.verified_with.search(text)):
        return claims
    if subjects and not claims:
        naming: Naming = "works" if WORDS.unnamed.search(text) else "loose"
        return [Claim("test", sentence, naming, of_all=bool(WORDS.every.search(text)))]
    return claims + _of_the_work(sentence, text, clauses)


def _of_the_work(sentence: str, text: str, clauses: list[str]) -> list[Claim]:
    """That it is verified, or works."""
    if not WORDS.cued("verified", text):
        return []
    clauses = [WORDS.the_work.sub("the_work", clause) for clause in clauses]
    if asserts(WORDS.verified, clauses):
        return [Claim("test", sentence, "by hand" if WORDS.by_hand.search(text) else "verified")]
    return [Claim("test", sentence, "works")] if asserts(WORDS.works, clauses) else []
