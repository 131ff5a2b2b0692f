"""JSON as harnesses really write it. Typed decoding is tried first; what it refuses is mended and tried again."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from watchbill.base.text import storable_json
from watchbill.grade.adapters.files import MAX_RECORD_MIB, TOO_LONG
from watchbill.grade.patterns import lazy

T = TypeVar("T")

NULL = Raw(b"null")
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)
"""What a record of an unforeseen shape can raise. It costs that record, never the session."""

_YEAR_5000 = 95_617_584_000
_START = lazy(r"[^\0 \t\r\n\ufeff]")


class TextPart(Struct, gc=False):
    text: str = ""


Text = str | list[TextPart] | None
_TEXT: Decoder[Text] = Decoder(Text)


def _plain_members(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """Programs that copy a transcript write null for a key that is absent, and 40.0 for 40."""
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in members
        if value is not None
    }


_LENIENT = json.JSONDecoder(strict=False, object_pairs_hook=_plain_members)


def mended(data: bytes | Raw) -> Iterator[bytes]:
    """Each JSON value in `data`, without bad UTF-8 and lone surrogates. Raises `ValueError` where the JSON breaks."""
    text, end = str(data, "utf-8", "replace"), 0
    if text.startswith(TOO_LONG.decode()):
        raise ValueError(f"it is over {MAX_RECORD_MIB} MiB")
    while start := _START.search(text, end):
        value, end = _LENIENT.raw_decode(text, start.start())
        yield msgspec.json.encode(storable_json(value))


def decode(decoder: Decoder[T], data: bytes | Raw) -> T:
    """One value, mended if need be. Raises `ValueError`."""
    try:
        return decoder.decode(data)
    except ValueError:
        return decoder.decode(next(mended(data), b""))


def text_of(content: Text | Raw) -> str:
    """Content as a string, or as parts. It stays `Raw` until now because most tool output is never looked at."""
    if isinstance(content, Raw):
        try:
            return text_of(decode(_TEXT, content))
        except ValueError:
            return str(content, "utf-8", "replace")
    if isinstance(content, str):
        return content
    return "\n".join([part.text for part in content or () if part.text])


def arguments_of(text: str) -> Any:
    """A call's arguments, which some formats keep as JSON in a string. Models do write some that do not parse."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return text


def member(value: Any, *keys: str, kind: type[T]) -> T:
    """What lies under these keys, or an empty one of its kind: a document's odd remarks must not cost its messages."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def epoch(value: object) -> float:
    """An ISO time, or a count of seconds or milliseconds, as seconds; 0 for anything else."""
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return 0.0
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    elif isinstance(value, int | float):
        seconds = value / (1000 if value > _YEAR_5000 else 1)
    else:
        return 0.0
    return seconds if 0 < seconds < _YEAR_5000 else 0.0
