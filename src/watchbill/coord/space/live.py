"""`live.db`: presence, and indexes of the logs. It can be deleted at any moment, so no connection outlives its use."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from watchbill.base.files import locked
from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.workspace import make_folder

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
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
        with locked(path.with_suffix(".lock")), closing(sqlite3.connect(path, timeout=15)) as database, database:
            database.row_factory = _present_columns
            database.executescript(_SCHEMA)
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


def _present_columns(cursor: sqlite3.Cursor, row: tuple[Any, ...]) -> dict[str, Any]:
    return {column[0]: value for column, value in zip(cursor.description, row, strict=True) if value is not None}
