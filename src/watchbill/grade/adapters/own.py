"""The transcripts of watchbill's own bots."""

import shlex
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder
from msgspec.structs import astuple

from watchbill.base.home import transcripts
from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.decoding import arguments_of
from watchbill.grade.adapters.lines import LineReader
from watchbill.grade.adapters.sources import Probe, Source
from watchbill.grade.adapters.tools import Call, absolute
from watchbill.grade.events import Action, AttemptStart, Command, Cost, Count, Edit, Place, Usage

VERSION = 1


class _Call(Struct):
    id: str
    name: str
    arguments: str = "{}"


class _Command(Struct):
    text: str
    cwd: str = ""
    output: str = ""
    exit_code: int | None = None


class _Edit(Struct):
    path: str
    operation: Action
    old: str | None = None
    new: str | None = None


class _Tokens(Struct):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0


class _Record(Struct):
    type: str = ""
    seq: int = 0
    time: Any = None
    cwd: str | None = None
    attempt: str | None = None
    task_class: str | None = None
    text: str | None = None
    origin: str = "user"
    calls: list[_Call] = []
    model: str | None = None
    provider: str | None = None
    usage: _Tokens | None = None
    cost_usd: Cost | None = None
    call_id: str = ""
    output: str = ""
    error: bool | str | None = None
    """Whether a tool failed, or why a turn did."""
    command: _Command | None = None
    edit: _Edit | None = None
    status: str = ""
    restored: list[str] = []


class Watchbill(LineReader):
    harness = "watchbill"
    decoder = Decoder(_Record)

    attempt: str = ""

    @classmethod
    def folders(cls) -> list[Path]:
        return [transcripts()]

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        if probe.header.get("format") != "watchbill-transcript":
            return None
        if probe.header["version"] > VERSION:
            raise ValueError(f"a later watchbill wrote it (format version {probe.header['version']}); upgrade")
        return [Source(cls.harness, probe.path, str(probe.header["id"]))]

    def record(self, record: _Record, line: int) -> None:
        at = self.place(line, record.time)
        if record.type == "user" and (record.attempt or "") != self.attempt:
            self.attempt = record.attempt or ""
            self.start_unanswered()
            self.events.append(AttemptStart(at, self.attempt, record.task_class or "general"))
        match record.type:
            case "session":
                self.move_to(record.cwd)
            case "user":
                self.prompt(at, record.text or "", from_user=record.origin == "user")
            case "assistant":
                self._assistant(at, record)
            case "tool_result":
                self._result(at, record)
            case "check" if record.command:
                if record.restored:
                    restore = _Command(shlex.join(["git", "restore", "--", *record.restored]), exit_code=0)
                    self._command(at, f"restore:{line}", restore)
                self._command(at, f"check:{line}", record.command, check=True)
            case "turn_end" if record.status != "done":
                self.interrupt(at)

    def _assistant(self, at: Place, record: _Record) -> None:
        self.model = record.model or self.model
        if record.usage:
            key, tokens = f"{self.source.id}:{record.seq or at.line}", Tokens(*astuple(record.usage))
            self.events.append(Usage(at, key, self.model, tokens, record.provider, record.cost_usd))
        self.reply(at, record.text or "")
        for call in record.calls:
            arguments = arguments_of(call.arguments)
            reads = call.name == "file" and isinstance(arguments, dict) and arguments.get("operation") == "read"
            self.call(at, call.id, "read" if reads else call.name, arguments)

    def _result(self, at: Place, record: _Record) -> None:
        """Our results say outright what ran and what changed."""
        call = self.calls.get(record.call_id) or Call("")
        if record.command:
            self._command(at, record.call_id, record.command, started=call.command.at if call.command else at)
        elif edit := record.edit:
            self.events.append(Edit(at, absolute(edit.path, self.cwd), edit.operation, edit.old, edit.new))
        else:
            self.answer(at, record.call_id, record.output, bool(record.error))
        self.calls.pop(record.call_id, None)

    def _command(
        self, at: Place, call_id: str, ran: _Command, started: Place | None = None, check: bool = False
    ) -> None:
        command = Command(started or at, call_id, ran.text, ran.cwd or self.cwd, check)
        self.ran(command, at, ran.output, ran.exit_code, "interrupted")
