"""Cursor, as others report its format. It records no results, so a test is known to start and never to end."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from watchbill.grade.adapters.blocks import Block, BlockReader
from watchbill.grade.adapters.sources import Probe, Source, matching
from watchbill.grade.events import Place
from watchbill.grade.patterns import lazy

_TIME = lazy(r"<timestamp>\w+, (.{1,40}?) \(UTC(?:([+-]\d+)(?::(\d+))?)?\)</timestamp>")
_NOT_IN_SLUG = lazy(r"[^A-Za-z0-9]+")


class _Message(Struct, gc=False):
    content: str | list[Block] = ""


class _Record(Struct, gc=False):
    role: str = ""
    message: _Message | None = None
    status: str = "success"


class Cursor(BlockReader):
    harness = "cursor"
    decoder = Decoder(_Record)

    @classmethod
    def folders(cls) -> list[Path]:
        return matching(Path.home(), ".cursor/projects/*/agent-transcripts")

    @classmethod
    def identify(cls, probe: Probe) -> list[Source] | None:
        if "role" not in probe.header or not isinstance(probe.header.get("message"), dict):
            return None
        folder = Path(probe.path).parent
        return [Source(cls.harness, probe.path, probe.stem, folder.parent.name if folder.name == "subagents" else "")]

    @classmethod
    def relatives(cls, sources: list[Source]) -> Iterable[Path]:
        for source in sources:
            folder = Path(source.path).parent
            yield from [folder.parent] if source.parent else [folder / "subagents", folder / source.id]

    def record(self, record: _Record, line: int) -> None:
        if record.message is None:
            if record.status != "success":
                self.interrupt(self.place(line))
        elif record.role == "user":
            self.user_message(self.place(line), record.message.content)
        else:
            self._assistant(self.place(line), record.message.content)

    def user_text(self, at: Place, text: str) -> None:
        query = text.partition("<user_query>")[2].rpartition("</user_query>")[0]
        self.prompt(self.place(at.line, _time_in(text)), query.strip() or text)

    def _assistant(self, at: Place, content: str | list[Block]) -> None:
        slug = Path(self.source.path.partition("/agent-transcripts/")[0]).name
        for block in [Block("text", content)] if isinstance(content, str) else content:
            self.recover_cwd(block.input, lambda folder: _NOT_IN_SLUG.sub("-", folder).strip("-") == slug)
            self.assistant_message(at, [block])
            self.answer(at, block.id, "")


def _time_in(prompt: str) -> float | None:
    with suppress(ValueError):
        if found := _TIME.search(prompt):
            zone = f"{int(found[2] or 0):+03}{found[3] or '00'}"
            return datetime.strptime(f"{found[1]} {zone}", "%b %d, %Y, %I:%M %p %z").timestamp()
    return None
