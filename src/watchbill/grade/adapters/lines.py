"""Reading a file of JSON lines that its harness may still be writing to."""

import zlib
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
        self.cut_short = False
        while not self.cut_short:
            # Opened anew for each batch, since a session can have more subagents than a process may have files.
            with open_transcript(self.source.path, self.offset) as file:
                lines = file.readlines(-1 if self.source.path.endswith(".zst") else _BATCH_BYTES)
                end = file.tell()
            if not lines:
                return
            if not lines[-1].endswith(b"\n") and not _is_whole(lines[-1]):
                end -= len(lines.pop())
                self.cut_short = True
            self._read_lines(lines)
            self.offset = end
            yield self.take()

    def checksum(self) -> int:
        """Of all that has been read. If it still holds, the file has only grown since."""
        checksum, left = 0, self.offset
        with open_transcript(self.source.path) as file:
            while left and (block := file.read(min(left, _BATCH_BYTES))):
                checksum, left = zlib.crc32(block, checksum), left - len(block)
        return checksum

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
