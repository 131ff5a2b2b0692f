"""What people and agents write, as plain sentences. The word lists here and in their users are English."""

from collections.abc import Callable

from watchbill.base.redaction import redact
from watchbill.base.text import one_line
from watchbill.grade.patterns import lazy, words

STOP_WORDS = words(
    "a about all already also am an and any are as at be been being but by can currently did do does for from get got "
    "had has have how i in into is it its just me my now of on or our really s so still that the their them then there "
    "these they this those to us ve was we were what when where which who why will with you your"
)
_MAX_LINE = 2000
_LETTERS = bytes(code if chr(code) == "_" or bytes([code]).isalnum() else 32 for code in range(256)).lower()
_MARKUP = lazy(r"\[([^\[\]\n]+)\]\([^()\s]+\)", r"\*\*")
_BULLET = lazy(r"\s*+(?:#{1,6} |(?:[-*+•]|\d{1,3}[.)])\s+)")
_SENTENCE = lazy(r"(?:[^.!?。？！`eiv]++|`[^`]*`|\b(?:e\.g|i\.e|etc|vs)\.|[`eiv]|[.!?]++(?![\s.!?]|$))++[.!?。？！]*")
_WORD = lazy(r"\w+")
_ASSENT = words(
    "ok okay oki doki yes yep yeah no sure please thank thanks you good great fine alright lgtm sounds continue "
    "proceed go ahead on keep going just let lets s do it that this then all and next exit"
)


def words_in(text: str) -> list[bytes]:
    """Its ASCII words in lower case, for a first look: as bytes they are found five times faster than by a pattern."""
    return text.encode(errors="replace").translate(_LETTERS).split()


def prose_lines(text: str, wanted: Callable[[str], bool] = bool) -> list[str]:
    """The lines that are no code, quotation or table, with links reduced to their words."""
    lines, fenced = [], False
    for line in text.splitlines():
        start = line.lstrip()
        if start.startswith(("```", "~~~")) and start.count("```") < 2:
            fenced = not fenced
        elif start and not fenced and not start.startswith((">", "|", "::", "---")) and wanted(line):
            kept = line[:_MAX_LINE].rstrip()
            lines.append(_MARKUP.sub(r"\1", kept) if "](" in kept or "**" in kept else kept)
    return lines


def is_item(line: str) -> bool:
    return not line.startswith("#") and bool(_BULLET.match(line))


def without_bullet(line: str) -> str:
    return line[found.end() :] if (found := _BULLET.match(line)) else line.strip()


def split_sentences(line: str) -> list[str]:
    return [sentence for found in _SENTENCE.findall(without_bullet(line)) if (sentence := found.strip())]


def sentences(text: str) -> list[str]:
    return [sentence for line in prose_lines(text) for sentence in split_sentences(line)]


def is_question(sentence: str) -> bool:
    return sentence.rstrip("!)*_ ").endswith(("?", "？"))


def is_request(prompt: str) -> bool:
    """Whether a prompt says what is wanted, unlike "/model" or "ok, let's do that"."""
    start = prompt[:200].strip().lower()
    is_command = start.startswith("/") and " " not in start and "/" not in start[1:]
    return not is_command and any(not (word[0] in _ASSENT or word[0].isdigit()) for word in _WORD.finditer(start))


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters, from a text of any length."""
    return one_line(text[: 8 * limit], limit)


def gist(text: str, limit: int) -> str:
    """The start of a message. It is redacted with its markup and without, since either form can hide a secret."""
    start = redact(text if len(text) <= 3 * limit else "".join(text[: 3 * limit].rsplit(maxsplit=1)[:1]))
    plain = " ".join(line.lstrip("# ") for line in prose_lines(start)) or start
    return clip(plain if plain == start else redact(plain), limit)
