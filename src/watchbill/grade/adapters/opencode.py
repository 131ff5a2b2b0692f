"""OpenCode: a SQLite database, or before that a file for each object. Of the database, only three tables are read."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.decoding import NULL, UNREADABLE, decode, member, text_of
from watchbill.grade.adapters.files import whole
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import Probe, Source, folder_from, matching
from watchbill.grade.events import Cost, Count, Event, Place, Usage

_SESSIONS = """
    select id, coalesce(parent_id, ''), 2 * time_updated + 1,
        printf('%d %d %d %d %d', time_updated, m.count, m.changed, p.count, p.changed), coalesce(p.count, 0) * 2000
    from session
    left join (select session_id id, count(*) count, max(time_updated) changed from message group by 1) m using (id)
    left join (select session_id id, count(*) count, max(time_updated) changed from part group by 1) p using (id)
"""
"""Each session's id, parent, rank, stamp and rough size."""
_SESSION = "select cast(directory as text), time_created from session where id = ?"
_MESSAGES = "select printf('%s', id), time_created, cast(data as blob) from message where session_id = ? order by 2, 1"
_PARTS = "select cast(data as blob) from part where message_id = ? order by id"


class _Times(Struct, gc=False):
    created: float = 0
    start: float = 0
    end: float = 0


class _Cache(Struct, gc=False):
    read: Count = 0
    write: Count = 0


class _Counts(Struct, gc=False):
    total: Count | None = None
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache: _Cache = field(default_factory=_Cache)


class _Message(Struct, gc=False):
    role: str = ""
    time: _Times = field(default_factory=_Times)
    model: str = field(default="", name="modelID")
    provider: str | None = field(default=None, name="providerID")
    tokens: _Counts | None = None
    cost: Cost | None = None
    summary: Raw = NULL
    error: Raw = NULL


class _Metadata(Struct, gc=False):
    exit: int | None = None


class _State(Struct, gc=False):
    status: str = ""
    input: Any = None
    output: Raw = NULL
    error: Raw = NULL
    metadata: _Metadata = field(default_factory=_Metadata)
    time: _Times = field(default_factory=_Times)


class _Part(Struct, gc=False):
    type: str = ""
    text: str = ""
    synthetic: bool = False
    tool: str = ""
    state: _State | None = None


_MESSAGE, _PART = Decoder(_Message), Decoder(_Part)
_Stored = tuple[str, float, bytes, Iterable[bytes]]
"""A message's id, time, data and parts."""


class OpenCode(Reader):
    harness = "opencode"
    suffixes = (".db", ".json")

    @classmethod
    def folders(cls) -> list[Path]:
        data = folder_from("XDG_DATA_HOME", "~/.local/share") / "opencode"
        named = os.environ.get("OPENCODE_DB")
        return [*([data / named] if named else []), *matching(data, "opencode*.db"), data / "storage" / "session"]

    @classmethod
    def wants(cls, path: str) -> bool:
        return "/storage/session/" not in path or path.endswith(".json")

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        """A session can be in both stores. The one that changed last wins, and in a tie the database."""
        if "/storage/session/" in probe.path and (session := probe.document).get("id"):
            rank = 2 * member(session, "time", "updated", kind=int)
            return [Source(cls.harness, probe.path, str(session["id"]), str(session.get("parentID") or ""), rank=rank)]
        if probe.name.endswith(".json") or not (probe.expected or probe.name.endswith(".db")):
            return None
        try:
            with closing(_connect(probe.path)) as database:
                rows = database.execute(_SESSIONS).fetchall()
        except sqlite3.Error as error:
            if probe.expected:
                raise ValueError(error) from error
            return None
        return [Source(cls.harness, probe.path, session, parent, "", *rest) for session, parent, *rest in rows]

    @classmethod
    def companions(cls, path: str) -> list[str]:
        storage, is_file, name = path.rpartition("/session/")
        return [f"{storage}/message/{Path(name).stem}" if is_file and path.endswith(".json") else f"{path}-wal"]

    @classmethod
    def relatives(cls, source: Source) -> list[Path]:
        return [Path(source.path).parent] if source.path.endswith(".json") else []

    def read(self) -> Iterator[list[Event]]:
        stored = self._from_files() if self.source.path.endswith(".json") else self._from_database()
        for number, (message_id, time, data, parts) in enumerate(stored, 1):
            try:
                message = decode(_MESSAGE, data)
                at = self.place(number, time or message.time.created)
                self._message(at, message_id, message, (decode(_PART, part) for part in parts))
            except UNREADABLE as error:
                self.skip(f"message {message_id}", error)
            yield self.take()

    def _from_database(self) -> Iterator[_Stored]:
        try:
            with closing(_connect(self.source.path)) as database:
                for cwd, created in database.execute(_SESSION, [self.source.id]):
                    self.move_to(cwd)
                    self.place(0, created)
                for message_id, time, data in database.execute(_MESSAGES, [self.source.id]):
                    yield message_id, time, data, [part for (part,) in database.execute(_PARTS, [message_id])]
        except sqlite3.Error as error:
            raise ValueError(error) from error

    def _from_files(self) -> Iterator[_Stored]:
        """Ids sort by time."""
        session, storage = Probe(self.source.path, expected=True).document, Path(self.source.path).parents[2]
        self.move_to(member(session, "directory", kind=str))
        self.place(0, member(session, "time", "created", kind=int))
        for file in sorted(Path(self.companions(self.source.path)[0]).glob("*.json")):
            parts = sorted((storage / "part" / file.stem).glob("*.json"))
            yield file.stem, 0, whole(file), map(whole, parts)

    def _message(self, at: Place, message_id: str, message: _Message, parts: Iterable[_Part]) -> None:
        if message.role == "user":
            self.prompt(at, "\n".join(part.text for part in parts if part.type == "text" and not part.synthetic))
            return
        self.model = message.model or self.model
        if counts := message.tokens:
            tokens = Tokens(counts.input, counts.output, counts.cache.read, counts.cache.write)
            if counts.total is None or tokens.total < counts.total:  # Only some versions count reasoning as output.
                tokens += Tokens(output=counts.reasoning)
            self.events.append(Usage(at, message_id, self.model, tokens, message.provider, message.cost or None))
        for number, part in enumerate(parts):
            if part.state:
                self._tool(at.line, f"{message_id}/{number}", part.tool, part.state)
            elif part.type == "text" and not part.synthetic and message.summary != Raw(b"true"):
                self.reply(self.place(at.line), part.text)
        if message.error != NULL:
            self.interrupt(self.place(at.line))

    def _tool(self, line: int, call_id: str, name: str, state: _State) -> None:
        call = self.call(self.place(line, state.time.start), call_id, name, state.input)
        at = self.place(line, state.time.end)
        if call.command and state.status == "completed":
            del self.calls[call_id]
            self.ran(call.command, at, text_of(state.output), state.metadata.exit, "interrupted")
        elif state.status in ("completed", "error"):
            failed = state.status == "error"
            self.answer(at, call_id, state.error if failed else state.output, failed)


def _connect(path: str) -> sqlite3.Connection:
    """Even a read-only connection leaves files beside a database that has no log, unless it is told that none is."""
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    return sqlite3.connect(f"{Path(path).as_uri()}?{mode}", uri=True)
