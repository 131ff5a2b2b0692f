"""An append-only file of JSON lines. Appending, and reading from a position or from the end, cost the same at any size.

A position is a byte offset at the end of a line.
"""

import fcntl
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from watchbill.base.files import sync_folder
from watchbill.coord.records import decode, reason, report_skipped

R = TypeVar("R")


class Log(Generic[R]):
    def __init__(self, path: Path, kind: type[R]) -> None:
        self.path = path
        self._kind = kind

    @contextmanager
    def appending(self) -> Iterator[Callable[[R], None]]:
        """Shut out other writers, and give a function that appends. It is on disk when the block has ended.

        The flush comes after the lock is freed, so that writers share flushes.
        """
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield lambda record: self._write(descriptor, record)
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.fsync(descriptor)
        except OSError as error:
            error.filename = error.filename or str(self.path)
            raise
        finally:
            os.close(descriptor)

    def append(self, record: R) -> R:
        with self.appending() as append:
            append(record)
        return record

    @contextmanager
    def reading(self) -> Iterator["Lines[R]"]:
        """The lines as they are now. Reading takes no lock."""
        data: mmap.mmap | bytes = b""
        with suppress(FileNotFoundError, ValueError), self.path.open("rb") as file:  # An empty file cannot be mapped.
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            yield Lines(self.path, self._kind, data)
        finally:
            if isinstance(data, mmap.mmap):
                data.close()

    def all(self) -> list[R]:
        with self.reading() as lines:
            return [record for record, _ in lines.after(0)]

    def _write(self, descriptor: int, record: R) -> None:
        line = msgspec.json.encode(record) + b"\n"
        size = os.fstat(descriptor).st_size
        if not size:
            sync_folder(self.path.parent)
        elif os.pread(descriptor, 1, size - 1) != b"\n":
            line = b"\n" + line  # A writer died mid-line. Its torn line must not swallow this one.
        written = 0
        try:
            while written < len(line):
                written += os.write(descriptor, line[written:])
        except OSError:  # The disk is full. Cutting the file short would crash a reader that has it mapped.
            with suppress(OSError), self.path.open("r+b", buffering=0) as file:
                os.pwrite(file.fileno(), b" " * written, size)
            raise


class Lines(Generic[R]):
    """Records, each with the position after it. A line that is no record is skipped, with a warning."""

    def __init__(self, path: Path, kind: type[R], data: mmap.mmap | bytes) -> None:
        self._path = path
        self._kind = kind
        self._data = data
        self.end = data.rfind(b"\n") + 1
        with suppress(ValueError):  # A last line without its newline is being written, or torn, or else whole.
            decode(data[self.end :], kind)
            self.end = len(data)

    def is_position(self, position: int) -> bool:
        return position in (0, self.end) or (position < self.end and b"\n" in self._data[position - 1 : position + 1])

    def after(self, position: int) -> Iterator[tuple[R, int]]:
        while position < self.end:
            start, position = position, self._data.find(b"\n", position) + 1 or self.end
            if (record := self._parse(start, position)) is not None:
                yield record, position

    def newest_first(self) -> Iterator[tuple[R, int]]:
        start = self.end
        while start:
            start, position = self._data.rfind(b"\n", 0, start - 1) + 1, start
            if (record := self._parse(start, position)) is not None:
                yield record, position

    def holding(self, text: bytes, position: int) -> Iterator[tuple[R, int]]:
        """Only the records after this position whose line holds this text. The others are never parsed."""
        while (found := self._data.find(text, position, self.end)) >= 0:
            start, position = self._data.rfind(b"\n", 0, found) + 1, self._data.find(b"\n", found) + 1 or self.end
            if (record := self._parse(start, position)) is not None:
                yield record, position

    def before(self, position: int) -> R | None:
        """The record that ends at this position."""
        return self._parse(self._data.rfind(b"\n", 0, position - 1) + 1, position)

    def _parse(self, start: int, end: int) -> R | None:
        line = self._data[start:end]
        try:
            return decode(line, self._kind)
        except ValueError as error:
            if line.strip():
                report_skipped(f"{self._path}: the line at byte {start}: {reason(error)}.")
            return None
