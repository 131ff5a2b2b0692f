"""The full-text index. It is built when first asked, for the sessions asked about, and holds redacted text only.

It is a file of its own, so that a scan never pays for it. Text stays in it when its transcript is deleted.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from watchbill.base.errors import WatchbillError
from watchbill.base.files import locked
from watchbill.base.redaction import redact
from watchbill.base.text import storable
from watchbill.grade.events import Place
from watchbill.grade.index.database import connect, folder, refuse_later
from watchbill.grade.index.queries import assessment, stored_notes
from watchbill.grade.patterns import lazy
from watchbill.grade.recall.asking import questions_in
from watchbill.grade.recall.origins import CHOSEN, Selection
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
        number integer primary key, id text not null, harness text not null, node text not null,
        unique (id, harness, node)
    );
    -- By `sessions.pk`, the files that a session's text was read from, and whether anything is asked in it.
    create table if not exists text.readings (
        session integer primary key, family blob not null, version integer not null, asks integer not null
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
UNREAD = f"""pk in (
    select session from gradings left join readings using (session)
    where readings.family is not gradings.family or readings.version != {_PASSAGES_VERSION}
)"""
"""A condition on `sessions`: its text is missing or out of date."""
_UNSPACED = lazy("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_WORD_BREAK = "\u200b"
_LABEL = lazy(r"\[REDACTED_[A-Z_]+\]")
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
    path = folder() / "text.db"
    with connect() as database:
        try:
            database.execute("attach ? as text", [str(path)])
            (version,) = database.execute("pragma text.user_version").fetchone()
            refuse_later(path, version, _SCHEMA_VERSION)
            if not version:
                with locked(folder() / "text.lock"):
                    database.executescript(_SCHEMA)
            database.execute("pragma text.synchronous = normal")
            yield database
        except sqlite3.DatabaseError as error:
            next_step = "Check the disk. If the file is damaged, move it aside: the next search builds it again."
            raise WatchbillError(f"{path}: {error}.", next_step) from error


def matching(selection: Selection, columns: str, condition: str) -> str:
    """A query for the passages of these sessions that match `:query`. It may name the columns of either."""
    sessions = f"(select {CHOSEN} from sessions where {selection.condition})"
    return (
        f"select {columns} from words cross join passages on passages.rowid = words.rowid"
        f" cross join texts on number = of_text cross join {sessions} using (id, harness, node)"
        f" where words match :query and {condition}"
    )


def update_text(database: sqlite3.Connection, selection: Selection, progress: Progress | None = None) -> None:
    """Read those of these sessions that are new or have changed."""
    with locked(folder() / "text.lock"):
        unread = database.execute(
            "select pk, id, harness, node, family from sessions join gradings on session = pk"
            f" where {UNREAD} and {selection.condition}",
            selection.values,
        )
        with database:
            jobs = [_job(database, pk, name, family) for pk, *name, family in unread.fetchall()]
        done, total = 0, sum(family.size for family, _ in jobs)
        for size, updates in worked_batches(_read, jobs):
            with database:
                for update in updates:
                    _store(database, update)
            done += size
            if progress:
                progress(done, total)


class _Update(Struct):
    """One session's text. Only what differs is written, so one that has grown costs little more than reading it."""

    session: int
    family: bytes
    number: int
    outdated: dict[int, int]
    """The rowids of the stored passages, by their digests. Reading takes out those that still stand."""
    remains: list[Passage] | None
    """What to index in place of a transcript that is not here. Without either, what is stored stays."""
    new: list[tuple[int, int, Passage]] = []
    """With their digests and positions."""
    asks: bool = True


def _job(database: sqlite3.Connection, pk: int, name: list[str], encoded: bytes) -> Job[_Update]:
    """`name` is the session's id, harness and node, which outlast its `pk`."""
    database.execute("insert or ignore into texts (id, harness, node) values (?, ?, ?)", name)
    (number,) = database.execute("select number from texts where (id, harness, node) = (?, ?, ?)", name).fetchone()
    family = msgspec.msgpack.decode(encoded, type=Family)
    stored = dict(database.execute("select digest, rowid from passages where of_text = ?", [number]))
    quoted = not os.path.exists(family.sources[0].path) and (name[2] or not stored)
    return family, _Update(pk, encoded, number, stored, _quoted(database, pk) if quoted else None)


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
        passages = list(passages_of(all_events(family.sources))) if passages is None else passages
    if passages is None:
        return replace(update, outdated={})
    messages = [passage for passage in passages if passage.kind in ("prompt", "reply")]
    update.asks = any(questions_in(message, is_last=message is messages[-1]) for message in messages)
    for position, passage in enumerate(passages):
        if update.outdated.pop(digest := _digest((_PASSAGES_VERSION, position, passage)), None) is None:
            body = _searchable(_LABEL.sub(_REDACTED, redact(passage.text)))
            update.new.append((digest, position, replace(passage, text=body)))
    return update


def _store(database: sqlite3.Connection, update: _Update) -> None:
    reading = update.session, update.family, _PASSAGES_VERSION, update.asks
    database.execute("replace into readings values (?, ?, ?, ?)", reading)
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
