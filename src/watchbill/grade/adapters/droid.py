"""Factory's Droid. The format is as others report it; no real transcript was to be had."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from watchbill.base.tokens import Tokens
from watchbill.grade.adapters.blocks import Block, BlockReader
from watchbill.grade.adapters.decoding import decode
from watchbill.grade.adapters.files import whole
from watchbill.grade.adapters.sources import Probe, Source, folder_from
from watchbill.grade.events import Count, Event, Place, Result, Usage
from watchbill.grade.patterns import lazy

_TRAILER = lazy(r"\[Process exited with code (-?\d+)\]")
_FAILED = lazy(r"Error: Command failed \(exit code: (-?\d+)\)")


class _Message(Struct, gc=False):
    role: str = ""
    content: str | list[Block] = ""


class _Record(Struct, gc=False):
    timestamp: Any = None
    cwd: str | None = None
    message: _Message | None = None


class _Counts(Struct, rename="camel"):
    input_tokens: Count = 0
    output_tokens: Count = 0
    thinking_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_creation_tokens: Count = 0


class _Settings(Struct, rename="camel"):
    model: str = ""
    token_usage: _Counts | None = None


class Droid(BlockReader):
    harness = "droid"
    decoder = Decoder(_Record)

    @classmethod
    def folders(cls) -> list[Path]:
        return [folder_from("FACTORY_HOME_OVERRIDE", "~") / ".factory" / "sessions"]

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        if probe.header.get("type") != "session_start":
            return None
        session, parent = probe.header.get("id") or probe.stem, probe.header.get("callingSessionId") or ""
        return [Source(cls.harness, probe.path, str(session), str(parent))]

    @classmethod
    def companions(cls, path: str) -> list[str]:
        return [path.removesuffix(".jsonl") + ".settings.json"]

    @classmethod
    def relatives(cls, sources: list[Source]) -> Iterable[Path]:
        return [file for folder in {Path(source.path).parent for source in sources} for file in folder.glob("*.jsonl")]

    def record(self, record: _Record, line: int) -> None:
        at = self.place(line, record.timestamp)
        self.move_to(record.cwd)
        if message := record.message:
            (self.user_message if message.role == "user" else self.assistant_message)(at, message.content)

    def shell_result(self, at: Place, call_id: str, text: str, error: bool) -> Result:
        if status := _TRAILER.fullmatch(text.rstrip().rpartition("\n")[2]) or _FAILED.match(text):
            return Result(at, call_id, text, "exited", int(status[1]))
        return super().shell_result(at, call_id, text, error)

    def finish(self) -> list[Event]:
        """The model and the counts are in a file of their own, for the session as a whole."""
        path = Path(self.companions(self.source.path)[0])
        try:
            settings = decode(Decoder(_Settings), whole(path)) if path.exists() else _Settings()
        except (OSError, ValueError) as error:
            self.skip(path.name, error)
            settings = _Settings()
        self.model = settings.model
        if counts := settings.token_usage:
            output = counts.output_tokens + counts.thinking_tokens
            tokens = Tokens(counts.input_tokens, output, counts.cache_read_tokens, counts.cache_creation_tokens)
            self.events.append(Usage(self.place(1), f"droid:{self.source.id}", self.model, tokens, summed=True))
        return super().finish()
