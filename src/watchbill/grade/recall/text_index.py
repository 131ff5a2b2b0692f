"""The full-text index. It is built when first asked, for the sessions asked about, and holds redacted text only.

It is a file of its own, so that a scan never pays for it. Text stays in it when its transcript is deleted.
"""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from watchbill.base.files import locked
from watchbill.base.redaction import redact
from watchbill.base.text import storable
from watchbill.grade.events import Place
from watchbill.grade.index.database import connect, folder, refuse_later
from watchbill.grade.index.queries import assessment, stored_notes
from watchbill.grade.recall.origins import Chosen
from watchbill.grade.recall.passages import Passage, passages_of
from watchbill.grade.scanner.families import Family
from watchbill.grade.scanner.stream import all_events
from watchbill.grade.scanner.update import Progress
from watchbill.grade.scanner.workers import Job, worked_batches

_PASSAGES_VERSION = 1
"""Raise it with any change to what is indexed: sessions whose transcripts remain are then read again."""
_SCHEMA_VERSION = 1
_SCHEMA = f"""
    pragma text.journal_mode = wal;
    begin immediate;
    create table if not exists text.texts (
        number integer primary key, id text not null, harness text not null, node text not null, stamp integer,
        unique (id, harness, node)
    );
    create table if not exists text.passages (
        rowid integer primary key, of_text integer not null, digest integer not null, position integer not null,
        kind text not null, closing integer not null, path text not null, line integer not null, time real not null
    );
    create index if not exists text.passages_by_text on passages (of_text, kind);
    create virtual table if not exists text.words using fts5(body, tokenize = 'porter unicode61 remove_diacritics 2');
    pragma text.user_version = {_SCHEMA_VERSION};
    commit
"""
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_WORD_BREAK = "\u200b"
_LABEL = re.compile(r"\[REDACTED_[A-Z_]+\]")
_REDACTED = "\u2063"
"""Stands for a label of the redaction's, whose words would match every search for a token or a secret."""


def _searchable(text: str) -> str:
    """Scripts that put no space between words are indexed by the character, and a word is then a phrase."""
    return text if text.isascii() else _UNSPACED.sub(rf"{_WORD_BREAK}\g<0>{_WORD_BREAK}", text)


def readable(body: str) -> str:
    return body.replace(_WORD_BREAK, "").replace(_REDACTED, "[REDACTED]")


def phrase(words: str) -> str:
    """As a query that holds no operator, whatever the words are."""
    return '"' + _searchable(storable(words)).replace('"', '""') + '"'


@contextmanager
def connect_with_text() -> Iterator[sqlite3.Connection]:
    with connect() as database:
        database.execute("attach ? as text", [str(folder() / "text.db")])
        (version,) = database.execute("pragma text.user_version").fetchone()
        refuse_later(folder() / "text.db", version, _SCHEMA_VERSION)
        if not version:
            with locked(folder() / "text.lock"):
                database.executescript(_SCHEMA)
        database.execute("pragma text.synchronous = normal")
        yield database


def indexed(
    database: sqlite3.Connection, sessions: list[Chosen], progress: Progress | None = None
) -> dict[int, Chosen]:
    """Bring these sessions' text up to date. Returns them by their number in the text index."""
    with locked(folder() / "text.lock"):
        texts, jobs = {}, []
        with database:
            for session, number, job in _look_up(database, sessions):
                texts[number] = session
                jobs += [job] if job else []
        done, total = 0, sum(family.size for family, _ in jobs)
        for size, updates in worked_batches(_read, jobs):
            with database:
                for update in updates:
                    _store(database, update)
            done += size
            if progress:
                progress(done, total)
    return texts


class _Update(Struct):
    """One session's text. Only what differs is written, so one that has grown costs little more than reading it."""

    number: int
    stamp: int
    outdated: dict[int, int]
    """The rowids of the stored passages, by their digests. Reading takes out those that still stand."""
    remains: list[Passage] | None
    """What to index if the transcript cannot be read; None to keep what is there."""
    new: list[tuple[int, int, Passage]] = []
    """With their digests and positions."""


def _look_up(database: sqlite3.Connection, sessions: list[Chosen]) -> Iterator[tuple[Chosen, int, Job[_Update] | None]]:
    """Each session that is still there, with its number and the work that it needs."""
    rows = database.execute(
        "select pk, sessions.id, family, ended_at, number, stamp from sessions join gradings on session = pk"
        " left join texts using (id, harness, node) where pk in (select value from json_each(?))",
        [str([session.pk for session in sessions])],
    )
    found = {row[:2]: row[2:] for row in rows}
    for session in sessions:
        if row := found.get((session.pk, session.id)):
            encoded, ended_at, number, stored_stamp = row
            if number is None:
                name = session.id, session.harness, session.node
                number = database.execute("insert into texts (id, harness, node) values (?, ?, ?)", name).lastrowid
            stamp = _digest((_PASSAGES_VERSION, encoded, ended_at))
            yield session, number, None if stamp == stored_stamp else _job(database, session, number, stamp, encoded)


def _job(database: sqlite3.Connection, session: Chosen, number: int, stamp: int, encoded: bytes) -> Job[_Update]:
    family = msgspec.msgpack.decode(encoded, type=Family)
    stored = dict(database.execute("select digest, rowid from passages where of_text = ?", [number]))
    quoted = not os.path.exists(family.sources[0].path) and (session.node or not stored)
    return family, _Update(number, stamp, stored, _quoted(database, session.pk) if quoted else None)


def _quoted(database: sqlite3.Connection, pk: int) -> list[Passage]:
    """What the index itself holds of a session whose transcript was gone before its first search, or is elsewhere."""
    turns, notes = assessment(database, pk).turns, stored_notes(database, pk)
    prompts = [Passage("prompt", Place(one.path, one.line, one.time), one.prompt) for one in turns if one.from_user]
    said = notes.decisions + notes.last_words + notes.loose_ends
    return prompts + [
        Passage("reply", Place(line.path, line.line, turns[-1].time), line.text) for line in said if turns
    ]


def _read(family: Family, update: _Update) -> _Update:
    """All that a worker process does. Most of it is redaction."""
    passages = update.remains
    with suppress(OSError, ValueError):
        passages = list(passages_of(all_events(family.sources)))
    if passages is None:
        update.outdated = {}
    for position, passage in enumerate(passages or ()):
        if update.outdated.pop(digest := _digest((_PASSAGES_VERSION, position, passage)), None) is None:
            body = _searchable(_LABEL.sub(_REDACTED, redact(passage.text)))
            update.new.append((digest, position, replace(passage, text=body)))
    return update


def _store(database: sqlite3.Connection, update: _Update) -> None:
    database.execute("update texts set stamp = ? where number = ?", [update.stamp, update.number])
    for table in "passages", "words":
        database.executemany(f"delete from {table} where rowid = ?", zip(update.outdated.values()))
    (first,) = database.execute("select coalesce(max(rowid), 0) + 1 from passages").fetchone()
    rows = [
        (rowid, update.number, digest, position, one.kind, one.closing, one.at.path, one.at.line, one.at.time)
        for rowid, (digest, position, one) in enumerate(update.new, first)
    ]
    database.executemany("insert into passages values (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    bodies = enumerate((passage.text for *_, passage in update.new), first)
    database.executemany("insert into words (rowid, body) values (?, ?)", bodies)


def _digest(value: object) -> int:
    return int.from_bytes(blake2b(msgspec.msgpack.encode(value), digest_size=7).digest())
