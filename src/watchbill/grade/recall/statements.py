"""Whether two sentences say the same thing or the opposite, as far as their words alone can tell."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from watchbill.grade.prose import STOP_WORDS, is_question

Stance = Literal["supports", "contradicts"]

_OPPOSITES = {
    "pass green succeed success successful": "fail failure red",
    "work": "broken broke",
    "enable enabled": "disable disabled",
    "true": "false",
    "exist present create wrote add added": "missing absent gone delete remove nonexistent",
    "support": "unsupported",
    "require mandatory": "optional",
    "use": "unused",
    "safe": "unsafe",
    "valid": "invalid",
    "merge": "unmerged",
    "commit committed": "uncommitted",
    "accept allow": "reject refuse forbid forbidden deny denied",
    "sync synchronous": "async asynchronous",
    "open": "closed",
}
_ANCHOR = re.compile(
    r"`([^`]+)`|(#\d+|(?<![\w-])--[a-z][\w-]+|[\w~.@-]*(?:/[\w.@-]*\w)+|\w[\w-]*(?:(?:\.|::)[A-Za-z_][\w-]*)+"
    r"|\w*[A-Za-z0-9]_\w+|\b[A-Za-z][a-z0-9]+[A-Z]\w*)"
)
_WORD = re.compile(r"v?(\d+(?:\.\d+)*)\b|([^\W_]+)")
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|cannot|neither|nothing|none|without)\b|n['’]t\b")
_CLAUSES = re.compile(r"[;—–()]| - |, | (?:and|but|so|because|since|while|whereas|which|though|although) ")
_UNASSERTED = re.compile(
    r"(?i)\b(?:if|whether|unless|once|until|when|should|would|could|might|may|maybe|probably|perhaps|will|let me"
    r"|let['’]s|make sure|ensure|(?:want|need|going|like|try) to|to (?:see|check|verify|confirm)|previously|used to"
    r"|I(?:['’]m| am) \w+ing|todo)\b|['’](?:ll|d)\b"
)
_INSTEAD = re.compile(r"(?i)\b(?:instead of|rather than)\b")
_NO_SUCH_FILE = re.compile(r"(?i)no such file(?: or directory)?")


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    return re.sub(r"(?<=\w\w)(?:ing|ed|es|e|(?<!s)s)$", "", word) if len(word) > 2 else word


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

    @property
    def keywords(self) -> list[str]:
        """What a sentence must hold to bear on this one."""
        return list(self.anchors) or sorted(self.terms - _MEANINGS.keys()) or sorted(self.terms)


def read_statement(text: str) -> Statement:
    anchors = tuple(dict.fromkeys((span or name).removesuffix("()") for span, name in _ANCHOR.findall(text)))
    rest = _ANCHOR.sub(" ", text)
    return _predicate(anchors, rest, frozenset())


def _predicate(anchors: tuple[str, ...], text: str, about: frozenset[str]) -> Statement:
    """Only what comes before the last of the terms it is `about` can deny them: "it passes with no warnings"."""
    terms, numbers = set(), set()
    negative = so_far = False
    for number, word in _WORD.findall(_NEGATION.sub(" not ", text).lower().replace("not longer", "not")):
        term, opposite = _MEANINGS.get(_stem(word), (_stem(word), False))
        if number:
            numbers.add(number)
        elif word == "not":
            so_far = not so_far
        elif word not in STOP_WORDS and len(word) > 1:
            terms.add(term)
            so_far ^= opposite and (not about or term in about)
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
    plain = _INSTEAD.sub(", not", _NO_SUCH_FILE.sub("missing", sentence))
    for anchor in statement.anchors:
        plain = re.sub(rf"(?i)`?[\w~./-]*{re.escape(anchor)}(?:\(\))?`?", "\0", plain)
    for clause in _CLAUSES.split(plain):
        if "\0" in clause or not statement.anchors:
            said = _predicate((), clause, statement.terms)
            if _is_same_matter(statement, said):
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
