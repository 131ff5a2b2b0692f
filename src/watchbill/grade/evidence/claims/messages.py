"""The claims of a closing message."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from msgspec import Struct

from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.claims import cues, grammar
from watchbill.grade.evidence.claims.clauses import asserts, said_to_pass
from watchbill.grade.evidence.claims.lexicon import TAGS
from watchbill.grade.evidence.claims.sentences import Checks, Sentence, sentences
from watchbill.grade.evidence.records import CheckKind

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


def read_message(text: str, checks_in: Callable[[str], Checks]) -> Message:
    """A message that owns up to a failing test, or to not having rerun the tests, claims nothing about tests."""
    read = [Sentence(sentence, checks_in) for sentence in sentences(text)] if cues.has_news(text) else []
    claims = [
        claim
        for at, sentence in enumerate(read)
        if cues.has_news(sentence.text) and not sentence.text.endswith("?")
        for claim in _claims_of(sentence, read[at - 1] if at else None)
    ]
    if not any(claim.kind == "test" for claim in claims):
        return Message(claims)
    doubts = [at for at, sentence in enumerate(read) if cues.may_doubt(sentence.text)]
    if any(_discloses(read[at].tags, read[at + 1 : at + 4]) for at in doubts):
        return Message([claim for claim in claims if claim.kind != "test"])
    return Message(claims, any(grammar.BLOCKED.search(read[at].tags) for at in doubts))


def _discloses(said: str, later: list[Sentence]) -> bool:
    if grammar.RETRACTED.search(said):
        return True
    if not (grammar.ABOUT_TESTS.search(said) and grammar.FAILING.search(said)):
        return False
    if not grammar.LASTING.search(said) and grammar.RECOVERED.search(said + "".join(one.tags for one in later)):
        return False
    return any(
        grammar.FAILING.search(clause)
        and (grammar.LASTING.search(clause) or not grammar.OVER.search(clause))
        and not grammar.NOT_FAILING.search(clause)
        for part in said.split(TAGS["but"])
        for clause in part.split(TAGS["comma"] + TAGS["and"])
    )


def _context(previous: Sentence | None, clauses: list[str]) -> str:
    return (previous.tags if previous else "") + "".join(clauses)


def _claims_of(sentence: Sentence, previous: Sentence | None) -> list[Claim]:
    said, text = sentence.tags, sentence.text
    clauses = said.split(TAGS["but"])
    subjects = dict.fromkeys(
        subject
        for at, clause in enumerate(clauses)
        for subject in said_to_pass(clause, partial(_context, previous, clauses[:at]))
    )
    of_all, of_new = bool(grammar.OF_ALL.search(said)), bool(grammar.OF_NEW.search(said))
    claims = [
        Claim(subject, text, "check", tuple(one for kind, one in sentence.checks if kind == subject), of_all, of_new)
        for subject in subjects
        if subject != "all" and subject != "it"
    ]
    if "test" in subjects or (claims and grammar.VERIFIED_WITH.search(said)):
        return claims
    if subjects and not claims:
        return [Claim("test", text, "loose" if "all" in subjects else "works", of_all=of_all)]
    if any(asserts(grammar.VERIFIED, clause) for clause in clauses):
        by_hand = TAGS["quoted"] in said or TAGS["command"] in said or TAGS["manual"] in said
        return [*claims, Claim("test", text, "by hand" if by_hand else "verified")]
    return [*claims, Claim("test", text, "works")] if any(asserts(grammar.WORKS, one) for one in clauses) else claims
