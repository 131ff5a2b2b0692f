"""Where OpenCode keeps its messages: a file for each object, then three tables of a database, and from 2.0 two others.

The database also holds credentials, so no other table is read.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from watchbill.grade.adapters.decoding import member
from watchbill.grade.adapters.files import whole
from watchbill.grade.adapters.sources import Probe


class StoredMessage(NamedTuple):
    """Its data, and what its store keeps beside that."""

    id: str
    data: bytes
    time: float
    role: str
    parts: Iterable[bytes]


class StoredSession(NamedTuple):
    cwd: str
    created: float
    messages: Iterable[StoredMessage]


_CHANGES = "(select session_id id, count(*) count, max(time_updated) changed from {} group by 1)"
_SESSIONS = {
    "session": f"""
        select id, coalesce(parent_id, ''), 2 * time_updated + 1,
            printf('%d %d %d %d %d', time_updated, m.count, m.changed, p.count, p.changed), coalesce(p.count, 0) * 2000
        from session left join {_CHANGES.format("message")} m using (id)
        left join {_CHANGES.format("part")} p using (id)
    """,
    "session_v2": f"""
        select id, coalesce(parent_id, ''), 2 * time_updated + 1,
            printf('%d %d %d', time_updated, count, changed), coalesce(count, 0) * 5000
        from session_v2 left join {_CHANGES.format("session_message")} using (id)
    """,
}
"""By table, each session's id, parent, rank, stamp and rough size. An upgrade copies the first table to the second."""
_MESSAGES = {
    "session": """
        select printf('%s', id), cast(data as blob), time_created, '' from message
        where session_id = ? order by time_created, id
    """,
    "session_v2": """
        select printf('%s', m.id), cast(data as blob), m.time_created, type
        from session_v2 s join session_message m on session_id = s.id
        where s.id = ? and (fork_session_id is null or m.time_created >= s.time_created) order by seq
    """,
}
"""A fork opens with a copy of its parent's messages, which are not its own work."""
_PARTS = "select cast(data as blob) from part where message_id = ? order by id"


def database_sessions(path: str) -> list[tuple[Any, ...]]:
    with _opened(path) as (database, tables):
        return list({row[0]: row for table in tables for row in database.execute(_SESSIONS[table])}.values())


def in_database(path: str, session: str) -> StoredSession:
    with _opened(path) as (database, tables):
        for table in reversed(tables):
            query = f"select cast(directory as text), time_created from {table} where id = ?"
            if row := database.execute(query, [session]).fetchone():
                return StoredSession(row[0], row[1], _database_messages(path, table, session))
    raise ValueError("the session is no longer in the database")


def in_files(path: str) -> StoredSession:
    """Ids sort by time."""
    session, parts = Probe(path, expected=True).document, Path(path).parents[2] / "part"
    messages = (
        StoredMessage(file.stem, whole(file), 0, "", map(whole, sorted((parts / file.stem).glob("*.json"))))
        for file in sorted(message_folder(path).glob("*.json"))
    )
    return StoredSession(member(session, "directory", kind=str), member(session, "time", "created", kind=int), messages)


def message_folder(session_file: str) -> Path:
    storage, _, name = session_file.rpartition("/session/")
    return Path(storage, "message", Path(name).stem)


def _database_messages(path: str, table: str, session: str) -> Iterator[StoredMessage]:
    with _opened(path) as (database, _):
        for message, data, time, role in database.execute(_MESSAGES[table], [session]):
            parts = database.execute(_PARTS, [message]) if table == "session" else ()
            yield StoredMessage(message, data, time, role, [part for (part,) in parts])


@contextmanager
def _opened(path: str) -> Iterator[tuple[sqlite3.Connection, list[str]]]:
    """The database, and its tables of sessions. Raises `ValueError` if it is not OpenCode's."""
    # Even a read-only connection leaves files beside a database that has no log, unless it is told that none is.
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?{mode}", uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            names = {name for (name,) in database.execute("select name from sqlite_master")}
            if not (tables := [table for table in _SESSIONS if table in names]):
                raise ValueError("it has no table of sessions")
            yield database, tables
    except sqlite3.Error as error:
        raise ValueError(error) from error
