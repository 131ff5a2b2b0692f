"""OpenCode. From 2.0 a message holds its own parts, and some keys have new names; the types here take both forms."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters import opencode_stores as stores
from watchbill.grade.adapters.decoding import NULL, UNREADABLE, decode, member, text_of
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import Probe, Source, folder_from, matching
from watchbill.grade.events import Cost, Count, Ending, Event, Place, Result, Usage


class _Times(Struct, gc=False):
    created: float = 0
    start: float = 0
    end: float = 0
    ran: float = 0
    completed: float = 0


class _Cache(Struct, gc=False):
    read: Count = 0
    write: Count = 0


class _Counts(Struct, gc=False):
    total: Count | None = None
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache: _Cache = field(default_factory=_Cache)


class _Metadata(Struct, gc=False):
    exit: int | None = None
    shell: str = field(default="", name="shellID")
    """Names a command that runs in the background."""


class _State(Struct, gc=False):
    status: str = ""
    input: Any = None
    output: Raw = NULL
    content: Raw = NULL
    error: Any = None
    metadata: _Metadata = field(default_factory=_Metadata)
    time: _Times | None = None


class _Part(Struct, gc=False):
    type: str = ""
    text: str = ""
    synthetic: bool = False
    tool: str = ""
    name: str = ""
    state: _State | None = None
    time: _Times = field(default_factory=_Times)


class _Message(Struct, gc=False):
    role: str = ""
    time: _Times = field(default_factory=_Times)
    model: Any = None
    model_id: str = field(default="", name="modelID")
    provider: str = field(default="", name="providerID")
    tokens: _Counts | None = None
    cost: Cost | None = None
    summary: Raw = NULL
    error: Raw = NULL
    text: str = ""
    content: list[_Part] = []
    metadata: _Metadata | None = None


_MESSAGE, _PART = Decoder(_Message), Decoder(_Part)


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
        """A session can be in a file and in the database. The one that changed last wins, and in a tie the database."""
        if "/storage/session/" in probe.path and (session := probe.document).get("id"):
            rank = 2 * member(session, "time", "updated", kind=int)
            return [Source(cls.harness, probe.path, str(session["id"]), str(session.get("parentID") or ""), rank=rank)]
        if probe.name.endswith(".json") or not (probe.expected or probe.name.endswith(".db")):
            return None
        try:
            rows = stores.database_sessions(probe.path)
        except ValueError:
            if probe.expected:
                raise
            return None
        return [Source(cls.harness, probe.path, session, parent, "", *rest) for session, parent, *rest in rows]

    @classmethod
    def companions(cls, path: str) -> list[str]:
        return [str(stores.message_folder(path)) if "/storage/session/" in path else f"{path}-wal"]

    @classmethod
    def relatives(cls, sources: list[Source]) -> Iterable[Path]:
        return [Path(source.path).parent for source in sources if source.path.endswith(".json")]

    def read(self) -> Iterator[list[Event]]:
        path = self.source.path
        session = stores.in_files(path) if path.endswith(".json") else stores.in_database(path, self.source.id)
        self.move_to(session.cwd)
        self.place(0, session.created)
        for number, stored in enumerate(session.messages, 1):
            try:
                message = decode(_MESSAGE, stored.data)
                message.role = stored.role or message.role
                parts = chain(message.content, (decode(_PART, part) for part in stored.parts))
                self._message(self.place(number, stored.time or message.time.created), stored.id, message, parts)
            except UNREADABLE as error:
                self.skip(f"message {stored.id}", error)
            yield self.take()

    def _message(self, at: Place, message_id: str, message: _Message, parts: Iterable[_Part]) -> None:
        if message.role == "user":
            typed = (part.text for part in parts if part.type == "text" and not part.synthetic)
            self.prompt(at, message.text or "\n".join(typed))
            return
        self._count(at, message_id, message)
        if (news := message.metadata) and (call_id := self.background.pop(news.shell, "")):
            ending: Ending = "interrupted" if news.exit is None else "exited"
            self.events.append(Result(at, call_id, message.text.partition('">\n')[2], ending, news.exit))
        for number, part in enumerate(parts):
            if part.state:
                self._tool(at.line, f"{message_id}/{number}", part, part.state)
            elif part.type == "text" and not part.synthetic and message.summary != Raw(b"true"):
                self.reply(self.place(at.line), part.text)
        if message.error != NULL:
            self.interrupt(self.place(at.line))

    def _count(self, at: Place, message_id: str, message: _Message) -> None:
        self.model = message.model_id or member(message.model, "id", kind=str) or self.model
        if counts := message.tokens:
            tokens = Tokens(counts.input, counts.output, counts.cache.read, counts.cache.write)
            if counts.total is None or tokens.total < counts.total:  # Only some versions count reasoning as output.
                tokens += Tokens(output=counts.reasoning)
            provider = message.provider or member(message.model, "providerID", kind=str) or None
            self.events.append(Usage(at, message_id, self.model, tokens, provider, message.cost or None))

    def _tool(self, line: int, call_id: str, part: _Part, state: _State) -> None:
        times = state.time or part.time
        call = self.call(self.place(line, times.start or times.ran), call_id, part.tool or part.name, state.input)
        at = self.place(line, times.end or times.completed)
        output = state.content if state.output == NULL else state.output
        if state.status == "error":
            said = state.error if isinstance(state.error, str) else member(state.error, "message", kind=str)
            self.answer(at, call_id, said, error=True)
        elif state.status == "completed" and call.command:
            del self.calls[call_id]
            if shell := state.metadata.shell:
                self.background[shell] = call_id
            self.ran(call.command, at, text_of(output), state.metadata.exit, "running" if shell else "interrupted")
        elif state.status == "completed":
            self.answer(at, call_id, output)
