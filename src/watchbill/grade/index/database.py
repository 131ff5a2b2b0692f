"""Opening the index."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from watchbill.base.errors import LaterReleaseError, MachineError
from watchbill.base.files import locked
from watchbill.base.home import home
from watchbill.grade.index.migrations import MIGRATIONS

EACH = "select value from json_each(?)"
"""A subquery for any number of values, which `each` makes into its one parameter."""

_CHECKPOINT_SECONDS = 24 * 3600
_NO_ROOM = "Check that its disk has room, and try again. What was stored is kept."
_NO_ACCESS = "Check that you may write to it and to its folder."
_DAMAGED = "Restore a backup of it, or move it aside: a scan then indexes the transcripts that remain."
_REMEDIES = {
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: _NO_ROOM,
    sqlite3.SQLITE_READONLY: _NO_ACCESS,
    sqlite3.SQLITE_CANTOPEN: _NO_ACCESS,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


def each(values: Iterable[int] | Iterable[str]) -> str:
    return msgspec.json.encode(sorted(values)).decode()


def insert(database: sqlite3.Connection, table: str, session: int, rows: Sequence[Sequence[object]]) -> None:
    """Into a table whose first column is the session."""
    if rows:
        database.executemany(f"insert into {table} values ({session}{', ?' * len(rows[0])})", rows)


def folder() -> Path:
    path = home() / "grade"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def checkpoint_folder() -> Path:
    path = folder() / "checkpoints"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def drop_old_checkpoints() -> None:
    with suppress(OSError):
        for entry in os.scandir(checkpoint_folder()):
            if abs(time.time() - entry.stat().st_mtime) > _CHECKPOINT_SECONDS:  # The clock may have been put back.
                os.unlink(entry)


@contextmanager
def connect() -> Iterator[sqlite3.Connection]:
    """The index, migrated. Readers never wait for a scan, and see it in whole sessions."""
    path = folder() / "index.db"
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            if _version(database) != len(MIGRATIONS):
                _migrate(database, path)
            # A power cut may lose the last sessions stored, never the index; the next scan stores them again.
            database.executescript("pragma foreign_keys = on; pragma synchronous = normal; pragma cache_size = -16000")
            yield database
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise MachineError(f"{path}: {error}.", _REMEDIES.get(code, "")) from error


def refuse_later(path: Path, version: int, newest_known: int) -> None:
    if version > newest_known:
        raise LaterReleaseError(path)


def _version(database: sqlite3.Connection) -> int:
    version: int = database.execute("pragma user_version").fetchone()[0]
    return version


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    with locked(path.with_name("migration.lock")):
        applied = _version(database)
        refuse_later(path, applied, len(MIGRATIONS))
        database.execute("pragma journal_mode = wal")
        for number, script in enumerate(MIGRATIONS[applied:], applied + 1):
            database.executescript(f"begin immediate; {script}; pragma user_version = {number}; commit")
