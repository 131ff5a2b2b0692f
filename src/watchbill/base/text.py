"""Text from users, models and transcripts, made fit to store and to print."""

import json
import re
from collections.abc import Callable
from typing import Any

_LONGEST_NAME = 200
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which real output holds and which PostgreSQL and UTF-8 refuse."""
    return _UNSTORABLE.sub("\ufffd", text)


def storable_json(value: Any) -> Any:
    """`storable`, for every string in a JSON value."""
    return map_strings(storable, value)


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    """A JSON value with every string in it changed, keys too."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {map_strings(change, key): map_strings(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(change, item) for item in value]
    return value


def load_json(data: str | bytes) -> Any:
    """Parse JSON that may hold lone surrogates or NUL, which stricter parsers refuse. Raises `ValueError`."""
    try:
        return storable_json(json.loads(data))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def strip_escapes(text: str) -> str:
    """Drop colour codes and other terminal sequences."""
    return _ESCAPES.sub("", text)


def printable(text: str) -> str:
    """Drop everything that a terminal would obey rather than show. Tabs and newlines stay."""
    return _CONTROLS.sub("", strip_escapes(text))


def argument_lines(arguments: dict[str, Any]) -> str:
    """A call's arguments for a person to approve: none is cut, and what a terminal would obey is spelled out."""
    texts = {name: it if isinstance(it, str) else json.dumps(it, ensure_ascii=False) for name, it in arguments.items()}
    lines = "\n".join(f"  {name}: {text}".replace("\n", "\n    ") for name, text in texts.items())
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], lines)


def one_line(text: str, limit: int | None = None) -> str:
    """With each run of white space as one space, and cut to `limit` characters."""
    line = " ".join(text.split())
    return line if limit is None or len(line) <= limit else f"{line[: limit - 1]}…"


def shorten(text: str, limit: int) -> str:
    """At most about `limit` characters: the start and, since summaries come last, more of the end."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[{len(text) - limit:,} characters left out]\n{text[len(text) - limit + head :]}"


def did_you_mean(word: str, known: list[str], *, closeness: float = 0.6) -> str:
    """A sentence that names the nearest known word, or nothing when none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word[:_LONGEST_NAME], known, n=1, cutoff=closeness)
    return f"Did you mean {nearest[0]!r}?" if nearest else ""
