"""Reading a file of JSON lines that its harness may still be writing to."""

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec.json import Decoder

from watchbill.grade.adapters.decoding import UNREADABLE, mended
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import open_transcript
from watchbill.grade.events import Event

_BATCH_BYTES = 2**18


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
        for lines, end in self._batches():
            self.cut_short = not lines[-1].endswith(b"\n") and not _is_whole(lines[-1])
            self.offset = end - (len(lines.pop()) if self.cut_short else 0)
            self._read_lines(lines)
            yield self.take()
            if self.cut_short:
                return

    def _batches(self) -> Iterator[tuple[list[bytes], int]]:
        """Lines, and the offset after them. Between batches a subagent's file is shut: there can be thousands."""
        self.cut_short, reopen = False, True
        while reopen:
            with open_transcript(self.source.path, self.offset) as file:
                while (lines := file.readlines(_BATCH_BYTES)) and not self.source.parent:
                    yield lines, file.tell()
                reopen, end = bool(lines), file.tell()
            if reopen:
                yield lines, end

    def problems(self) -> list[str]:
        return super().problems() + [f"skipped line {self.line}: it is cut short"] * self.cut_short

    def _read_lines(self, lines: list[bytes]) -> None:
        decode, handle = self.decoder.decode, self.record
        for number, line in enumerate(lines, self.line):
            try:
                try:
                    record = decode(line)
                except ValueError:
                    for value in mended(line):
                        handle(decode(value), number)
                else:
                    handle(record, number)
            except UNREADABLE as error:
                self.skip(f"line {number}", error)
        if lines:
            self.line += len(lines) - (not lines[-1].endswith(b"\n"))


def _is_whole(line: bytes) -> bool:
    try:
        list(mended(line))
    except UNREADABLE:
        return False
    return True
