"""Whether two sentences say the same thing or the opposite, as far as their words alone can tell."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from watchbill.grade.patterns import lazy
from watchbill.grade.prose import STOP_WORDS, is_question

Stance = Literal["supports", "contradicts"]

_OPPOSITES = {
    "pass green succeed success successful": "fail failure red",
    "work": "broken broke",
    "enable enabled": "disable disabled",
    "true": "false",
    "exist present create wrote add added": "missing absent gone delete remove nonexistent",
    "require mandatory": "optional",
    "valid": "invalid",
    "accept allow": "reject refuse forbid forbidden deny denied",
    "sync synchronous": "async asynchronous",
    "open": "closed",
}
_ANCHOR = lazy(
    r"`([^`]+)`|(#\d+|(?<![\w-])--[a-z][\w-]+|[\w~.@-]*(?:/[\w.@-]*\w)+|\w[\w-]*(?:(?:\.|::)[A-Za-z_][\w-]*)+"
    r"|\w*[A-Za-z0-9]_\w+|\b[A-Za-z][a-z0-9]+[A-Z]\w*)"
)
_WORD = lazy(r"v?(\d+(?:\.\d+)*)\b|([^\W_]+)")
_NEGATION = lazy(r"\b(?:not|no|never|cannot|neither|nothing|none|without|\w+n['’]t)\b")
_CLAUSES = lazy(r"[;—–()]| - |, | (?:and|but|so|because|since|while|whereas|which|though|although) ")
_UNASSERTED = lazy(
    r"(?i)\b(?:if|whether|unless|once|until|when|before|should|would|could|might|may|maybe|probably|perhaps|will|let me"
    r"|let['’]s|make sure|ensure|(?:want|need|going|like|try) to|to (?:see|check|verify|confirm)|previously|used to"
    r"|I(?:['’]m| am) \w+ing|todo)\b|['’](?:ll|d)\b"
    r"|^(?:now |please )?(?:add|create|remove|delete|make|fix|update|write|implement|check|run|change|move) (?!mode )"
)
_UNDONE = lazy(r"un(?!der|i[oqtv])(\w{2,}ed|\w+able|safe)")
_INSTEAD = lazy(r"(?i)\b(?:instead of|rather than)\b")


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    """Rough, but the same for "log", "logs", "logged" and "logging"."""
    stem = re.sub(r"(?<=\w\w)(?:ie[sd]|y|ing|ed|es|e|(?<!s)s)$", "", word)
    return re.sub(r"(?<=\w\w)(?<=(\w))\1$", "", stem)


_MEANINGS = {
    _stem(word): (_stem(same.split()[0]), opposite)
    for same, others in _OPPOSITES.items()
    for opposite, words in ((False, same), (True, others))
    for word in words.split()
}


class Statement(Struct, frozen=True):
    anchors: tuple[str, ...]
    """The names that it is about: code spans, paths, identifiers, options and issue numbers."""
    terms: frozenset[str]
    """What it says of them, as stems. A word and its opposite are one term."""
    numbers: frozenset[str]
    negative: bool


def read_statement(text: str) -> Statement:
    anchors = tuple(dict.fromkeys((span or name).removesuffix("()") for span, name in _ANCHOR.findall(text)))
    return _predicate(anchors, _ANCHOR.sub(" ", text), frozenset())


def topic(sentence: str) -> frozenset[str]:
    """What a sentence is about. A name counts double: once as itself, and once as a word."""
    read = read_statement(sentence)
    return read.terms.union(*((anchor.lower(), f"`{anchor}`") for anchor in read.anchors))


def keywords(text: str) -> list[str]:
    """What a sentence must hold to bear on this one: its anchors, or else its words that have no opposite."""
    words = [word for word in _words(text) if word.isalpha() and word != "not" and not word.startswith("un")]
    plain = [word for word in words if _stem(word) not in _MEANINGS]
    return list(read_statement(text).anchors) or plain or words


def _words(text: str) -> list[str]:
    """With every kind of denial as the word "not"."""
    denied = _NEGATION.sub(" not ", text.lower().replace("no longer", "not"))
    found = (number or word for number, word in _WORD.findall(denied))
    return [word for word in found if word not in STOP_WORDS and (len(word) > 1 or word.isdigit())]


def _predicate(anchors: tuple[str, ...], text: str, about: frozenset[str]) -> Statement:
    """Only what comes before the last of the terms it is `about` can deny them: "it passes with no warnings"."""
    terms, numbers = set(), set()
    negative = so_far = False
    for word in _words(text):
        undone = _UNDONE.fullmatch(word)
        term, opposite = _MEANINGS.get(stem := _stem(undone[1] if undone else word), (stem, False))
        if word[0].isdigit():
            numbers.add(word)
        elif word == "not":
            so_far = not so_far
        else:
            terms.add(term)
            so_far ^= opposite != bool(undone) and (not about or term in about)
        if not about or term in about:
            negative = so_far
    return Statement(anchors, frozenset(terms), frozenset(numbers), negative)


def mentions(statement: Statement, sentence: str) -> bool:
    lowered = sentence.lower()
    return all(re.search(rf"(?<!\w){re.escape(anchor.lower())}(?!\w)", lowered) for anchor in statement.anchors)


def stance(statement: Statement, sentence: str) -> Stance | None:
    """None unless the sentence names the same things, and one of its clauses asserts or denies the same of them."""
    if not mentions(statement, sentence) or is_question(sentence) or _UNASSERTED.search(sentence):
        return None
    plain = "\0 missing" if "no such file" in sentence.lower() else _INSTEAD.sub(", not", sentence)
    for anchor in statement.anchors:  # NUL marks the place of each, and is no word.
        plain = re.sub(rf"(?i)`?[\w~./-]*{re.escape(anchor)}(?:\(\))?`?", "\0", plain)
    named = False
    for clause in _CLAUSES.split(plain):
        said = _predicate((), clause, statement.terms)
        goes_on = named and said.terms <= statement.terms  # As in "X is defined but never used".
        named = "\0" in clause
        if (named or goes_on or not statement.anchors) and _is_same_matter(statement, said):
            return _compare(statement, said)
    return None


def _is_same_matter(statement: Statement, said: Statement) -> bool:
    """A clause that has the words among many others is likely about something else."""
    shared = len(statement.terms & said.terms)
    if not (statement.terms or statement.numbers) or (statement.numbers and not said.numbers):
        return False
    return shared >= 0.75 * len(statement.terms) and len(said.terms) - shared <= 2 + 2 * shared


def _compare(statement: Statement, said: Statement) -> Stance | None:
    if statement.numbers <= said.numbers:
        return "supports" if said.negative == statement.negative else "contradicts"
    return None if said.negative or statement.negative else "contradicts"
