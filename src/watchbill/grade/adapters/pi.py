"""pi. A file may be a tree, but abandoned branches ran and were paid for too, so it is read in the order written."""

from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.decoding import NULL, decode, text_of
from watchbill.grade.adapters.lines import LineReader
from watchbill.grade.adapters.sources import Probe, Source, folder_from
from watchbill.grade.events import Command, Cost, Count, Place, Result, Usage
from watchbill.grade.patterns import lazy

_EXIT = lazy(r"Command exited with code (-?\d+)")
_STOPPED = lazy(r"Command (?:aborted|timed out)")


class _Cost(Struct, gc=False):
    total: Cost | None = None


class _Usage(Struct, gc=False, rename="camel"):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    cache_write1h: Count = field(default=0, name="cacheWrite1h")
    cost: _Cost | None = None


class _Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None


class _Message(Struct, gc=False, rename="camel"):
    role: str = ""
    content: Raw = NULL
    model: str | None = None
    provider: str | None = None
    usage: _Usage | None = None
    stop_reason: str | None = None
    tool_call_id: str = ""
    is_error: bool = False
    command: str = ""
    output: str = ""
    exit_code: int | None = None


class _Entry(Struct, gc=False):
    type: str = ""
    id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    message: _Message | None = None
    usage: _Usage | None = None


_BLOCKS: Decoder[list[_Block] | None] = Decoder(list[_Block] | None)


class Pi(LineReader):
    harness = "pi"
    decoder = Decoder(_Entry)

    provider: str | None = None

    @classmethod
    def folders(cls) -> list[Path]:
        usual = folder_from("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions"
        return [folder_from("PI_CODING_AGENT_SESSION_DIR", str(usual))]

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        if probe.header.get("type") != "session" or "id" not in probe.header:
            return None
        return [Source(cls.harness, probe.path, str(probe.header["id"]))]

    def record(self, entry: _Entry, line: int) -> None:
        at, message = self.place(line, entry.timestamp), entry.message or _Message()
        self.move_to(entry.cwd)
        self.model, self.provider = message.model or self.model, message.provider or self.provider
        if usage := message.usage or entry.usage:
            self._count(at, entry, usage)
        match message.role:
            case "user":
                self.prompt(at, text_of(message.content))
            case "assistant":
                self._assistant(at, message)
            case "toolResult":
                self.answer(at, message.tool_call_id, message.content, message.is_error)
            case "bashExecution":
                command = Command(at, f"typed:{line}", message.command, self.cwd)
                self.ran(command, at, message.output, message.exit_code, "interrupted")

    def _count(self, at: Place, entry: _Entry, usage: _Usage) -> None:
        """A fork copies entries whole. Their ids are short or missing, so the time and the counts help tell them."""
        tokens = Tokens(usage.input, usage.output, usage.cache_read, usage.cache_write)
        known_by = f"{entry.id}:{entry.timestamp}" if entry.id or entry.timestamp else f"{self.source.id}:{at.line}"
        cost = usage.cost.total or None if usage.cost else None
        key = f"pi:{known_by}:{tokens.total}"
        self.events.append(Usage(at, key, self.model, tokens, self.provider, cost, usage.cache_write1h))

    def _assistant(self, at: Place, message: _Message) -> None:
        broken_off = message.stop_reason in ("aborted", "error")
        for block in decode(_BLOCKS, message.content) or ():
            if block.type == "text":
                self.reply(at, block.text)
            elif block.type == "toolCall" and not broken_off:
                self.call(at, block.id, block.name, block.arguments)
        if broken_off:
            self.interrupt(at)

    def shell_result(self, at: Place, call_id: str, text: str, error: bool) -> Result:
        if not error:
            return Result(at, call_id, text, "exited", 0)
        output, _, last = text.rstrip().rpartition("\n")
        if status := _EXIT.fullmatch(last):
            return Result(at, call_id, output, "exited", int(status[1]))
        return Result(at, call_id, text, "interrupted" if _STOPPED.match(last) else "refused")
