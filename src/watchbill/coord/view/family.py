"""A folder of records of one kind, a file each."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from watchbill.base.files import locked, sync_folder
from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.records import epoch_ms, read_records, report_skipped, write_record
from watchbill.coord.view.records import LegacyHandoff, Packet, Run, Signal, Task
from watchbill.coord.workspace import make_folder

R = TypeVar("R", bound=LegacyHandoff | Packet | Run | Signal | Task)


class Family(Generic[R]):
    """Reading takes no lock, as files are replaced whole. A change reads and saves inside `changing`."""

    def __init__(self, folder: Path, kind: type[R]) -> None:
        self.folder = folder
        self._kind = kind
        self._paths: dict[str, Path] = {}  # A file may have any name, and keeps it.

    def read(self) -> tuple[list[R], list[BrokenRecordError]]:
        """The records, oldest first, and what is wrong with the other files."""
        found, broken = read_records(sorted(self.folder.glob("*.json")), self._kind)
        self._paths.update({record.id: path for path, record in found.items()})
        return sorted(found.values(), key=lambda record: epoch_ms(record.created_at)), broken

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
            yield self.all()

    def path(self, record: R) -> Path:
        return self._paths.get(record.id) or self.folder / record.file_name

    def save(self, record: R) -> R:
        return write_record(self.path(record), record)

    def remove(self, records: list[R]) -> None:
        for record in records:
            self.path(record).unlink(missing_ok=True)
            self._paths.pop(record.id, None)
        if records:
            sync_folder(self.folder)
