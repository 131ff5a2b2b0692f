"""Reading a file of JSON lines that its harness may still be writing to."""

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec.json import Decoder

from watchbill.grade.adapters.decoding import UNREADABLE, mended
from watchbill.grade.adapters.files import line_batches
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.events import Event


class LineReader(Reader):
    """A reader of a file that is only appended to. Its fields are its whole state: stored, it can go on later."""

    decoder: ClassVar[Decoder[Any]]
    """Decodes one line. Keys that its type does not name are passed over, which is what makes a scan fast."""

    offset: int = 0
    line: int = 1
    cut_short: bool = False

    def record(self, record: Any, line: int) -> None:
        """Turn one decoded line into events."""
        raise NotImplementedError

    def read(self) -> Iterator[list[Event]]:
        self.cut_short = False
        for lines, end in line_batches(self.source.path, self.offset):
            ended = lines[-1].endswith(b"\n")
            self.cut_short = not ended and not _is_whole(lines[-1])
            if not self.cut_short:
                self.decode_lines(lines, self.line, self.decoder, self.record)
                self.offset, self.line = end, self.line + len(lines) * ended
                yield self.take()

    def problems(self) -> list[str]:
        return super().problems() + [f"skipped line {self.line}: it is cut short"] * self.cut_short


def _is_whole(line: bytes) -> bool:
    try:
        list(mended(line))
    except UNREADABLE:
        return False
    return True
