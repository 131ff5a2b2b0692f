"""Opening the index."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.base.files import locked
from watchbill.base.home import home
from watchbill.grade.index.migrations import MIGRATIONS

EACH = "select value from json_each(?)"
"""A subquery for any number of values, which `each` makes into its one parameter."""

_CHECKPOINT_SECONDS = 24 * 3600


def each(values: Iterable[int] | Iterable[str]) -> str:
    return msgspec.json.encode(sorted(values)).decode()


def folder() -> Path:
    path = home() / "grade"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def checkpoint_folder() -> Path:
    return folder() / "checkpoints"


def drop_old_checkpoints() -> None:
    with suppress(OSError):
        for entry in os.scandir(checkpoint_folder()):
            if entry.stat().st_mtime < time.time() - _CHECKPOINT_SECONDS:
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
        next_step = "Check the disk. If the file is damaged, move it aside: a scan indexes the transcripts that remain."
        raise WatchbillError(f"{path}: {error}.", next_step) from error


def refuse_later(path: Path, version: int, newest_known: int) -> None:
    if version > newest_known:
        raise WatchbillError(f"{path} was written by a later watchbill.", "Upgrade watchbill to open it.")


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
