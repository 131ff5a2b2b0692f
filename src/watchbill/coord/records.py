"""What Seedrop's records have in common: field types, times, ids, and checked reading and writing.

The records are closed. Seedrop refuses a key that it does not know, so nothing of ours may be added to one.
"""

import json
import os
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Annotated, TypeVar
from uuid import uuid4

import msgspec
from msgspec import Meta

from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.files import read_text, write_atomic
from watchbill.base.text import load_json, printable, storable_json
from watchbill.coord.errors import BrokenRecordError, InvalidError

T = TypeVar("T")
P = TypeVar("P", str, Path)

VERSION = "1.0"
HOUR_MS = 3_600_000
LONGEST_MS = 100 * 365 * 24 * HOUR_MS
SHORTEST_PREFIX = 4
LARGEST_RECORD_BYTES = 16 * 2**20

_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_LEAP_YEAR = r"\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d"
_TIME = rf"(?a)^(?!0)(\d{{4}}-({_DAY})|({_LEAP_YEAR})-02-29)T{_CLOCK}(:[0-5]\d(\.\d+)?)?(Z|[+-]{_CLOCK})\Z"
_UUID = r"(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z"
_PATH = r"(?s)^(?!/|(.*/)?\.\.(/|\Z))."
_OTHER_VERSION = re.compile(r"Invalid (?:enum )?value ('[0-9.]+') - at `\$\.schema_version`")
_PLAIN_WORDS = {
    f"`str` matching regex {_TIME!r}": "a time such as 2026-06-04T09:25:00.000Z",
    f"`str` matching regex {_UUID!r}": "a UUID",
    f"`str` matching regex {_PATH!r}": "a relative path without `..`",
    "`str` of length >= 1": "some text",
    " - at `$.": " at `",
}

Text = Annotated[str, Meta(min_length=1)]
Time = Annotated[str, Meta(pattern=_TIME)]
Uuid = Annotated[str, Meta(pattern=_UUID)]
RelativePath = Annotated[str, Meta(pattern=_PATH)]


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A closed record. A field that defaults to `None` is left out of the file, never written as null."""


class Versioned(Record, tag_field="schema_version", tag=VERSION):
    """A record that is written with `schema_version`, and refused with any other."""


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def timestamp(milliseconds: int | None = None) -> str:
    """A time, by default the present, in the one spelling that Seedrop orders correctly."""
    moment = datetime.fromtimestamp((now_ms() if milliseconds is None else milliseconds) / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def epoch_ms(when: str) -> int:
    return round(datetime.fromisoformat(when).timestamp() * 1000)


def expiry(ttl_ms: int, start_ms: int) -> str:
    if not 1 <= ttl_ms <= LONGEST_MS:
        raise InvalidError(f"A lifetime of {ttl_ms} ms is out of range.", "Give from 1 ms to 100 years.")
    return timestamp(start_ms + ttl_ms)


def new_id() -> str:
    return str(uuid4())


def by_prefix(prefix: str, known: Iterable[tuple[str, T]], noun: str) -> T:
    """The one item whose id this is, or starts with this."""
    matches = {id: item for id, item in known if id.lower().startswith(prefix.lower())}
    if prefix in matches:
        return matches[prefix]
    if not matches:
        raise NotFoundError(f"There is no {noun} {prefix!r}.", f"List the {noun}s to see their ids.")
    if len(prefix) < SHORTEST_PREFIX:
        raise InvalidError(f"{prefix!r} is too short for a {noun} id.", f"Give {SHORTEST_PREFIX} or more characters.")
    if len(matches) > 1:
        raise InvalidError(f"{len(matches)} {noun} ids start with {prefix!r}.", "Give more of the id.")
    return matches.popitem()[1]


def length(text: str) -> int:
    """Seedrop's limits count UTF-16 units."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def cut(text: str, limit: int) -> str:
    if length(text) <= limit:
        return text
    return text.encode("utf-16-le", "surrogatepass")[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"


def reason(error: Exception) -> str:
    """Why a value was refused, in words for whoever typed it."""
    text = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
    if other := _OTHER_VERSION.fullmatch(text):
        return f"version {other[1]} needs a later watchbill"
    for jargon, plain in _PLAIN_WORDS.items():
        text = text.replace(jargon, plain)
    return text


def remedy(error: Exception, usual: str) -> str:
    return "Upgrade watchbill. Nothing was changed." if _OTHER_VERSION.fullmatch(str(error)) else usual


def checked(value: object, kind: type[T], noun: str = "") -> T:
    """A record or a mapping as it would be read back. Everything passes here before it is written."""
    try:
        return msgspec.convert(storable_json(msgspec.to_builtins(value, str_keys=True)), kind)
    except (msgspec.ValidationError, TypeError, RecursionError) as error:
        why = (
            reason(error)
            if isinstance(error, msgspec.ValidationError)
            else "it is not plain JSON, or is nested too deeply"
        )
        raise InvalidError(f"Not a valid {noun or kind.__name__.lower()}: {why}.", "Mend that value.") from error


def decode(data: bytes, kind: type[T]) -> T:
    """Raises `ValueError`. The second, slow parser takes lone surrogates, which JavaScript writes, and names lines."""
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError:
        raise
    except (ValueError, RecursionError):
        return msgspec.convert(load_json(data), kind)


def parse_record(path: str | Path, data: bytes, kind: type[T]) -> T:
    try:
        return decode(data, kind)
    except ValueError as error:
        line, next_step = getattr(error, "lineno", None), remedy(error, "Mend the file, or remove it.")
        raise BrokenRecordError(path, reason(error), line=line, next_step=next_step) from error


def read_record(path: str | Path, kind: type[T]) -> T:
    """Reports read thousands of these, and a file object would double the time that each takes."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        if (size := os.fstat(descriptor).st_size) > LARGEST_RECORD_BYTES:
            raise BrokenRecordError(path, f"it is larger than the limit of {LARGEST_RECORD_BYTES:,} bytes")
        return parse_record(path, os.read(descriptor, size), kind)
    except IsADirectoryError:
        raise BrokenRecordError(path, "it is a folder") from None
    finally:
        os.close(descriptor)


def read_records(paths: Iterable[P], kind: type[T]) -> tuple[dict[P, T], list[BrokenRecordError]]:
    """The files that can be read, and what is wrong with the rest: one broken record hides no other."""
    records, broken = {}, []
    for path in paths:
        try:
            records[path] = read_record(path, kind)
        except BrokenRecordError as error:
            broken.append(error)
        except (FileNotFoundError, NotADirectoryError):
            continue  # Removed since it was listed.
        except OSError as error:
            broken.append(BrokenRecordError(path, str(error.strerror)))
    return records, broken


def names_in(folder: Path) -> list[str]:
    """A folder that is missing holds nothing."""
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def read_typed(path: Path) -> str:
    """A file that people type, which if unreadable is reported as any broken record is."""
    try:
        return read_text(path)
    except WatchbillError as error:
        line, _, why = error.cause.removeprefix(f"{path}:").partition(": ")
        raise BrokenRecordError(path, why.rstrip("."), line=int(line), next_step=error.next_step) from error
    except OSError as error:
        raise BrokenRecordError(path, str(error.strerror)) from error


def encode_file(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n"


def write_record(path: Path, record: T) -> T:
    record = checked(record, type(record))
    if len(data := encode_file(record)) > LARGEST_RECORD_BYTES:
        raise InvalidError(f"{path.name} would be larger than the limit of {LARGEST_RECORD_BYTES:,} bytes.")
    write_atomic(path, data)
    return record


@cache
def report_skipped(cause: str) -> None:
    """Say, once, that a listing goes on without a broken record."""
    import logging

    logging.getLogger("watchbill.coord").warning("warning: skipped %s", printable(cause))
