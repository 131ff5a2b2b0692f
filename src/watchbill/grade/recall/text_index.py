"""The full-text index. It is built when first asked, for the sessions asked about, and holds redacted text only.

It is a file of its own, so that a scan never pays for it. Text stays in it when its transcript is deleted.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b

import msgspec

from watchbill.base.files import locked
from watchbill.base.redaction import redact
from watchbill.base.text import storable
from watchbill.grade.events import Place
from watchbill.grade.index.database import connect, folder
from watchbill.grade.index.queries import assessment, stored_notes
from watchbill.grade.recall.origins import Chosen
from watchbill.grade.recall.passages import Passage, passages_of
from watchbill.grade.scanner.families import Family
from watchbill.grade.scanner.stream import all_events
from watchbill.grade.scanner.update import Progress

_PASSAGES_VERSION = 1
"""Raise it with any change to what is indexed: sessions whose transcripts remain are then read again."""
_SCHEMA = """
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
    pragma text.user_version = 1;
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
        if not database.execute("pragma text.user_version").fetchone()[0]:
            with locked(folder() / "text.lock"):
                database.executescript(_SCHEMA)
        database.execute("pragma text.synchronous = normal")
        yield database


def indexed(
    database: sqlite3.Connection, sessions: list[Chosen], progress: Progress | None = None
) -> dict[int, Chosen]:
    """Bring these sessions' text up to date. Returns them by their number in the text index."""
    with locked(folder() / "text.lock"):
        states = [(session, state) for session in sessions if (state := _state(database, session))]
        behind = [(state, msgspec.msgpack.decode(state.family, type=Family)) for _, state in states if state.behind]
        done, total = 0, sum(family.size for _, family in behind)
        for state, family in behind:
            with database:
                _store(database, state, _read(database, state, family))
            done += family.size
            if progress:
                progress(done, total)
    return {state.number: session for session, state in states}


class _State(msgspec.Struct):
    pk: int
    family: bytes
    stamp: int
    number: int
    stored_stamp: int | None

    @property
    def behind(self) -> bool:
        return self.stamp != self.stored_stamp


def _state(database: sqlite3.Connection, session: Chosen) -> _State | None:
    """Looked up by name, since a scan gives a session a new `pk` whenever it grows."""
    name = session.id, session.harness, session.node
    row = database.execute(
        "select pk, version, family, ended_at, number, texts.stamp from sessions join gradings on session = pk"
        " left join texts using (id, harness, node) where id = ? and harness = ? and node = ?",
        name,
    ).fetchone()
    if not row:
        return None
    pk, version, family, ended_at, number, stored_stamp = row
    if number is None:
        with database:
            number = database.execute("insert into texts (id, harness, node) values (?, ?, ?)", name).lastrowid
    return _State(pk, family, _digest((_PASSAGES_VERSION, version, family, ended_at)), number, stored_stamp)


def _read(database: sqlite3.Connection, state: _State, family: Family) -> list[Passage] | None:
    """Without its transcript, a session keeps the text that it has, or else gets what its handoff and turns quote."""
    with suppress(OSError, ValueError):
        return list(passages_of(all_events(family.sources)))
    if family.sources[0].stamp and state.stored_stamp is not None:
        return None
    found, notes = assessment(database, state.pk), stored_notes(database, state.pk)
    time = found.turns[-1].time if found.turns else 0.0
    prompts = [Passage("prompt", Place(turn.path, turn.line, turn.time), turn.prompt) for turn in found.turns]
    said = notes.decisions + notes.last_words + notes.loose_ends
    return prompts + [Passage("reply", Place(line.path, line.line, time), line.text) for line in said]


def _store(database: sqlite3.Connection, state: _State, passages: list[Passage] | None) -> None:
    """Only what differs is written, so a session that has grown costs little more than reading it."""
    database.execute("update texts set stamp = ? where number = ?", [state.stamp, state.number])
    if passages is None:
        return
    stored = dict(database.execute("select digest, rowid from passages where of_text = ?", [state.number]))
    new = [
        (digest, position, passage)
        for position, passage in enumerate(passages)
        if stored.pop(digest := _digest((_PASSAGES_VERSION, position, passage)), None) is None
    ]
    for table in "passages", "words":
        database.executemany(f"delete from {table} where rowid = ?", zip(stored.values()))
    (last,) = database.execute("select coalesce(max(rowid), 0) from passages").fetchone()
    rows: Iterable[tuple[object, ...]] = (
        (rowid, state.number, digest, position, one.kind, one.closing, one.at.path, one.at.line, one.at.time)
        for rowid, (digest, position, one) in enumerate(new, last + 1)
    )
    database.executemany("insert into passages values (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    bodies = (_searchable(_LABEL.sub(_REDACTED, redact(passage.text))) for *_, passage in new)
    database.executemany("insert into words (rowid, body) values (?, ?)", enumerate(bodies, last + 1))


def _digest(value: object) -> int:
    return int.from_bytes(blake2b(msgspec.msgpack.encode(value), digest_size=7).digest())
