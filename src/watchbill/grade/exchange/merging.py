"""Taking in another machine's JSON export."""

import json
import sqlite3
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from watchbill.base.errors import WatchbillError
from watchbill.base.files import locked
from watchbill.base.node_key import key_id
from watchbill.base.redaction import redact_json
from watchbill.base.text import storable_json
from watchbill.grade.adapters.sources import Source
from watchbill.grade.exchange.bundles import FORMAT, IDENTIFIERS, VERSION, Bundle, SessionRecord
from watchbill.grade.index.database import connect, folder, refuse_later
from watchbill.grade.index.rows import Call, Graded, commit_rows, touch_rows
from watchbill.grade.index.spend import key_hashes, spend_of
from watchbill.grade.index.store import Store
from watchbill.grade.scanner.families import Family

_COLUMNS = (
    "harness", "id", "path", "model", "cwd", "repo", "title", "verdict", "partial", "inherited", "claims_success",
    "unbacked_claims", "score", "tokens_partial", "subagents",
)  # fmt: skip
MAX_BYTES = 2**29
_MAX_NUMBER = 9e10
"""Above any count of tokens, and a time that every calendar can show."""
_HOW = "Make one on the other machine: watchbill grade export --all --format json --out FILE"


class MergeResult(Struct):
    key_id: str
    """Of the machine that made the export."""
    added: int = 0
    updated: int = 0
    unchanged: int = 0


def merge(path: str | Path) -> MergeResult:
    """Store all of the export's sessions or none, each under the `key_id` of the machine that graded it.

    A session that is here already is replaced only by a later state of it, and one of this machine's own never.
    """
    path, own = Path(path).expanduser(), key_id()
    try:
        bundle = _read(path)
        records = (_record(text, redacted=bundle.redacted) for text in bundle.sessions)
        named = {(one.node, one.harness, one.id): _graded(one, "" if one.node == own else one.node) for one in records}
    except (ValueError, RecursionError) as error:
        raise WatchbillError(f"{path}: this export is damaged, and nothing was merged: {error}.", _HOW) from error
    with locked(folder() / "scan.lock"), connect() as database:
        changes = [_change(database, graded) for graded in named.values()]
        Store(database).put([one for one, change in zip(named.values(), changes, strict=True) if change != "unchanged"])
    return MergeResult(bundle.key_id, **Counter(changes))


class _Heading(Struct):
    """What every version of the format has."""

    format: object = None
    version: object = None


def _read(path: Path) -> Bundle:
    """Its sessions are left as text, and decoded one at a time."""
    if path.stat().st_size > MAX_BYTES:
        raise WatchbillError(
            f"{path} is larger than {MAX_BYTES >> 20} MiB.", "Export it in parts, with --since and --until."
        )
    data = path.read_bytes().removeprefix(BOM_UTF8)
    heading = msgspec.json.decode(data, type=_Heading) if data[:1000].lstrip().startswith(b"{") else _Heading()
    if heading.format != FORMAT:
        raise WatchbillError(f"{path}: this is not a JSON export of watchbill's.", _HOW)
    if isinstance(heading.version, int):
        refuse_later(path, heading.version, VERSION)
    return msgspec.json.decode(data, type=Bundle)


def _record(text: msgspec.Raw, *, redacted: bool) -> SessionRecord:
    plain = storable_json(json.loads(bytes(text), parse_int=_number(int), parse_float=_number(float)))
    record = msgspec.convert(plain if redacted else redact_json(plain, keep=IDENTIFIERS), SessionRecord)
    _check(record)
    return record


def _number(kind: type[int] | type[float]) -> Callable[[str], float]:
    def parse(digits: str) -> float:
        if not 0 <= (number := kind(digits)) < _MAX_NUMBER:
            raise ValueError(f"the number {digits[:30]} is out of range")
        return number

    return parse


def _check(record: SessionRecord) -> None:
    """What the types cannot say, and the index would refuse with a less helpful message."""
    if any(time and not 1970 <= time.year < 5000 for time in (record.started_at, record.ended_at)):
        raise ValueError(f"session {record.id} has a time that is out of range")
    for names in [attempt.id for attempt in record.attempts], [call.key for call in record.calls]:
        if len(set(names)) < len(names):
            raise ValueError(f"session {record.id} repeats an attempt or a call")


def _graded(record: SessionRecord, node: str) -> Graded:
    """Its source is no path of this machine's, so nothing here is ever read as its transcript."""
    source = Source(record.harness, f"{record.node}:{record.path}", record.id, stamp=str(record.ended_at))
    calls = {
        source.path: {
            call.key: Call(**{name: value for name, value in asdict(call).items() if name != "key"})
            for call in record.calls
        }
    }
    times = {"started_at": record.started_at, "ended_at": record.ended_at}
    row = {name: getattr(record, name) for name in _COLUMNS} | {"node": node, "listed": True}
    found = record.assessment
    return Graded(
        family=Family(record.harness, record.id, [source], []),
        row=row | {name: time and time.timestamp() for name, time in times.items()},
        skipped=[],
        assessment=msgspec.json.encode(found),
        notes=msgspec.json.encode(record.notes),
        calls=msgspec.msgpack.encode(calls),
        keys=key_hashes(calls),
        spend=spend_of(calls),
        attempts=record.attempts,
        touches=list({row[0]: row for row in touch_rows(found)}.values()),  # Redaction can make two paths one.
        commits=commit_rows(found),
    )


def _change(database: sqlite3.Connection, graded: Graded) -> str:
    """A session that ends where it did may still have been graded again, under later rules."""
    row = graded.row
    stored = database.execute(
        "select coalesce(ended_at, 0), assessment from sessions join details on session = pk"
        " where id = :id and harness = :harness and node = :node",
        row,
    ).fetchone()
    if not stored:
        return "added"
    ended = row["ended_at"] or 0
    later = ended > stored[0] or (ended == stored[0] and graded.assessment != stored[1])
    return "updated" if later and row["node"] else "unchanged"
