"""Taking in another machine's JSON export."""

import sqlite3
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, astuple

from watchbill.base.errors import WatchbillError
from watchbill.base.files import locked, read_text
from watchbill.base.node_key import key_id
from watchbill.base.redaction import redact_json
from watchbill.base.text import load_json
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
_MAX_COUNT = 10**13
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
    sender, records = _read(Path(path).expanduser())
    result, own = MergeResult(sender), key_id()
    with locked(folder() / "scan.lock"), connect() as database:
        batch = []
        for graded in (_graded(record, "" if record.node == own else record.node) for record in records):
            change = _change(database, graded)
            setattr(result, change, getattr(result, change) + 1)
            batch += [graded] * (change != "unchanged")
        Store(database).put(batch)
    return result


def _read(path: Path) -> tuple[str, list[SessionRecord]]:
    try:
        document = load_json(read_text(path))
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise WatchbillError(f"{path}: this is not a JSON export of watchbill's.", _HOW)
        if isinstance(document.get("version"), int):
            refuse_later(path, document["version"], VERSION)
        if document.get("redacted") is not True:
            document = redact_json(document, keep=IDENTIFIERS)
        bundle = msgspec.convert(document, Bundle)
        for record in bundle.sessions:
            _check(record)
    except ValueError as error:
        raise WatchbillError(f"{path}: this export is damaged, and nothing was merged: {error}.", _HOW) from error
    return bundle.key_id, list({(one.node, one.harness, one.id): one for one in bundle.sessions}.values())


def _check(record: SessionRecord) -> None:
    """What the types cannot say, and the index would refuse with a less helpful message."""
    counts = [count for call in record.calls for count in (*astuple(call.tokens), call.hour_writes)]
    counts += [record.subagents, record.unbacked_claims, *(attempt.unbacked_claims for attempt in record.attempts)]
    if not all(0 <= count <= _MAX_COUNT for count in counts + [file.count for file in record.assessment.files]):
        raise ValueError(f"session {record.id} has a count that is out of range")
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
