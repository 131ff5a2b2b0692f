"""`live.db`: presence, and indexes of the logs.

Nothing in it has to last. It is never flushed, and as it may be deleted at any moment, no connection outlives its use.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from watchbill.base.files import locked
from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.records import report_skipped
from watchbill.coord.workspace import make_folder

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
CREATE TABLE IF NOT EXISTS watchbill_indexed_v1 (log TEXT PRIMARY KEY, position INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS watchbill_requests_v1 (
    space_id TEXT, author TEXT, request_id TEXT, position INTEGER NOT NULL,
    PRIMARY KEY (space_id, author, request_id)
) WITHOUT ROWID;
"""


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Our own lock queues the users: SQLite's gives up at once when two make the file together."""
    make_folder(path.parent)
    try:
        with locked(path.with_suffix(".lock")), closing(_begin(path)) as database, database:
            yield database
    except sqlite3.DatabaseError as error:
        next_step = "If this lasts, delete the file: it is rebuilt, and only presence is lost."
        raise BrokenRecordError(path, str(error), next_step=next_step) from error


def insert(database: sqlite3.Connection, table: str, row: dict[str, Any]) -> None:
    """Add or replace a row. The names are our own; only the values come from outside."""
    database.execute(
        f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({', '.join(f':{name}' for name in row)})", row
    )


def advance(database: sqlite3.Connection, log: str, end: int) -> int:
    """Note that a log is being indexed as far as `end`, and give the position at which its new lines start."""
    row = database.execute("SELECT position FROM watchbill_indexed_v1 WHERE log = ?", [log]).fetchone()
    start: int = row["position"] if row else 0
    if start != end:
        insert(database, "watchbill_indexed_v1", {"log": log, "position": end})
    return start if start <= end else 0  # A log that has shrunk is another log.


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
