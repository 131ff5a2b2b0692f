"""A folder of records of one kind, a file each."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from watchbill.base.files import locked, sync_folder
from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.records import HOUR_MS, epoch_ms, names_in, now_ms, read_records, report_skipped, write_record
from watchbill.coord.view.records import LegacyHandoff, Packet, Run, Signal, Task
from watchbill.coord.workspace import make_folder

R = TypeVar("R", bound=LegacyHandoff | Packet | Run | Signal | Task)


AHEAD_MS = 24 * HOUR_MS
"""A record that is dated further ahead was written by a wrong clock, and counts as older than all the others."""


class Family(Generic[R]):
    """Reading takes no lock, as files are replaced whole. A change reads and saves inside `changing`."""

    def __init__(self, folder: Path, kind: type[R]) -> None:
        self.folder = folder
        self.remembers = False
        """Whether to read the folder only once, unless this object changes it."""
        self._kind = kind
        self._paths: dict[str, str] = {}  # A file may have any name, and keeps it.
        self._last_read: tuple[list[R], list[BrokenRecordError]] | None = None

    def read(self) -> tuple[list[R], list[BrokenRecordError]]:
        """The records, oldest first, and what is wrong with the other files."""
        if not (self.remembers and self._last_read):
            paths = [f"{self.folder}/{name}" for name in names_in(self.folder) if name.endswith(".json")]
            found, broken = read_records(paths, self._kind)
            self._paths = {record.id: path for path, record in found.items()}
            horizon = now_ms() + AHEAD_MS
            records = sorted(found.values(), key=lambda each: ((at := epoch_ms(each.created_at)) <= horizon, at))
            self._last_read = records, broken
        return self._last_read

    def all(self) -> list[R]:
        records, broken = self.read()
        for error in broken:
            report_skipped(error.cause)
        return records

    @contextmanager
    def changing(self) -> Iterator[list[R]]:
        """Give the records, which no other thread or process changes until the block ends."""
        make_folder(self.folder.parent)
        with locked(self.folder.with_name(f".{self.folder.name}.lock")):
            self._last_read = None
            yield self.all()

    def path(self, record: R) -> Path:
        return Path(self._paths.get(record.id) or self.folder / record.file_name)

    def save(self, record: R) -> R:
        self._last_read = None
        return write_record(self.path(record), record)

    def remove(self, records: list[R]) -> None:
        for record in records:
            self._last_read = None
            self.path(record).unlink(missing_ok=True)
            self._paths.pop(record.id, None)
        if records:
            sync_folder(self.folder)
