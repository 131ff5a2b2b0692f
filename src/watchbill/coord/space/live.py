"""`live.db`: presence, and indexes of the logs.

Nothing in it has to last. It is never flushed, and as it may be deleted at any moment, no connection outlives its use.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from watchbill.base.errors import MachineError
from watchbill.base.files import locked
from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.records import report_skipped
from watchbill.coord.space.log import Lines
from watchbill.coord.workspace import make_folder

_DISK_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sessions (
    id TEXT PRIMARY KEY, passport_id TEXT NOT NULL, space_id TEXT,
    created_at TEXT NOT NULL, last_seen_at TEXT NOT NULL, working_on TEXT
);
CREATE TABLE IF NOT EXISTS mentions (
    id TEXT PRIMARY KEY, message_id TEXT NOT NULL, space_id TEXT NOT NULL, space_name TEXT,
    recipient_passport_id TEXT NOT NULL, sender_passport_id TEXT NOT NULL, sender_principal_chain TEXT,
    content TEXT NOT NULL, created_at TEXT NOT NULL, delivered_at TEXT,
    acked_at TEXT, ack_result TEXT, ack_note TEXT, deferred_until TEXT
);
CREATE INDEX IF NOT EXISTS watchbill_inbox ON mentions (recipient_passport_id, created_at);
CREATE INDEX IF NOT EXISTS watchbill_unacked ON mentions (recipient_passport_id) WHERE acked_at IS NULL;
CREATE TABLE IF NOT EXISTS watchbill_indexed_v1 (log TEXT PRIMARY KEY, position INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS watchbill_requests_v1 (
    space_id TEXT, author TEXT, request_id TEXT, position INTEGER NOT NULL,
    PRIMARY KEY (space_id, author, request_id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS watchbill_notifications_v1 (
    recipient TEXT, id TEXT COLLATE NOCASE, place INTEGER NOT NULL, pending_until INTEGER NOT NULL,
    record BLOB NOT NULL, PRIMARY KEY (recipient, id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS watchbill_pending_v1 ON watchbill_notifications_v1 (recipient, pending_until);
"""


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """For a change that must be kept."""
    with _failures_named(path), _opened(path) as database, database:
        yield database


@contextmanager
def using(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """For a use whose changes may be lost. Where the file is missing or cannot be written, it is a copy in memory."""
    with _failures_named(path), ExitStack() as stack:
        database = None
        if create or (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            with suppress(OSError, sqlite3.OperationalError):
                database = stack.enter_context(_opened(path))
        database = database or stack.enter_context(closing(_copy_of(path)))
        yield database
        with suppress(sqlite3.OperationalError):
            database.commit()


def insert(database: sqlite3.Connection, table: str, row: dict[str, Any]) -> None:
    """Add or replace a row. The names are our own; only the values come from outside."""
    database.execute(
        f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({', '.join(f':{name}' for name in row)})", row
    )


def advance(database: sqlite3.Connection, log: str, lines: Lines[Any]) -> int:
    """Note that a log is being indexed to its end, and give the position at which its new lines start."""
    row = database.execute("SELECT position FROM watchbill_indexed_v1 WHERE log = ?", [log]).fetchone()
    start: int = row["position"] if row else 0
    if start != lines.end:
        insert(database, "watchbill_indexed_v1", {"log": log, "position": lines.end})
    return start if lines.is_position(start) else 0  # Else the log was replaced.


@contextmanager
def _failures_named(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith(_DISK_FAULTS):
            raise MachineError(f"{path}: {error}.", "Check that its disk has space, and can be written to.") from error
        next_step = "If this lasts, delete the file: it is rebuilt, and only presence is lost."
        raise BrokenRecordError(path, str(error), next_step=next_step) from error


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Our own lock queues the users: SQLite's gives up at once when two make the file together."""
    make_folder(path.parent)
    with locked(path.with_suffix(".lock")), closing(_begin(path)) as database:
        yield database


def _copy_of(path: Path) -> sqlite3.Connection:
    copy, address = sqlite3.connect(":memory:"), f"{path.as_uri()}?mode=ro&immutable=1"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(address, uri=True)) as file:
        file.backup(copy)
    copy.executescript(_SCHEMA)
    copy.row_factory = _present_columns
    return copy


def _begin(path: Path) -> sqlite3.Connection:
    """A file that a power cut has left unreadable is set aside, and made anew."""
    database = sqlite3.connect(path, timeout=15)
    try:
        database.executescript(_SCHEMA)
    except sqlite3.DatabaseError as error:
        database.close()
        if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        report_skipped(f"{path.replace(path.with_suffix('.broken'))}: {error}.")
        return _begin(path)
    database.row_factory = _present_columns
    return database


def _present_columns(cursor: sqlite3.Cursor, row: tuple[Any, ...]) -> dict[str, Any]:
    return {column[0]: value for column, value in zip(cursor.description, row, strict=True) if value is not None}
