"""Where the reading of a live session stopped, so that only what it adds has to be read.

A checkpoint holds unredacted text and can be made again, so it is kept outside the index, and not for long.
"""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Raw, Struct
from msgspec.msgpack import decode, encode

from watchbill.grade.adapters import readers
from watchbill.grade.adapters.decoding import UNREADABLE
from watchbill.grade.adapters.files import blocks
from watchbill.grade.adapters.lines import LineReader
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import Source
from watchbill.grade.index.database import checkpoint_folder
from watchbill.grade.scanner.families import GRADING_VERSION, Family
from watchbill.grade.scanner.tally import Tally


class _Prefix(Struct):
    """The part of a file that has been read. If the file is longer now and this is the same, it has only grown.

    Only its ends are compared, so that going on costs the same at any size. Text that is added or removed in the
    middle shifts the far end, and most programs that edit a file put a new one in its place.
    """

    source: Source
    length: int
    fingerprint: tuple[int, int]

    def still_begins(self, now: Source) -> bool:
        grown = now.path == self.source.path and now.size > self.source.size
        return now == self.source or (grown and _fingerprint(now.path, self.length) == self.fingerprint)


def _fingerprint(path: str, length: int) -> tuple[int, int]:
    start = next(blocks(path), b"")[:length]
    end = next(blocks(path, length - len(start)), b"")[: len(start)]
    return os.stat(path).st_ino, zlib.crc32(end, zlib.crc32(start))


class _Saved(Struct):
    version: str
    prefixes: list[_Prefix]
    tally: Tally
    readers: list[Raw]


class Checkpoint:
    """One session's. Losing it costs only time, so it is written in place and not synced, and no failure is an error.

    The checksum at its start tells one that a crash or a second writer has torn.
    """

    def __init__(self, family: Family) -> None:
        self._kind = readers()[family.harness]
        self._version = " ".join([GRADING_VERSION, *(gone.id for gone in family.remains)])
        self._sources = family.sources
        self._name = _name(family)

    def load(self) -> tuple[Tally, list[Reader]] | None:
        """The saved state, if the session still has the same files and they have only grown."""
        with suppress(OSError, *UNREADABLE):
            saved = decode(_read_checked(checkpoint_folder() / self._name), type=_Saved)
            files = zip(saved.prefixes, self._sources, strict=True)
            if saved.version == self._version and all(read.still_begins(now) for read, now in files):
                return saved.tally, [decode(state, type=self._kind) for state in saved.readers]
        return None

    def save(self, tally: Tally, agents: list[Reader]) -> None:
        ends = [(one, it.offset) for one, it in zip(self._sources, agents, strict=True) if isinstance(it, LineReader)]
        if ends:
            with suppress(OSError, *UNREADABLE):
                prefixes = [_Prefix(source, end, _fingerprint(source.path, end)) for source, end in ends]
                saved = _Saved(self._version, prefixes, tally, [Raw(encode(one)) for one in agents])
                _write_checked(checkpoint_folder() / self._name, encode(saved))


def drop_checkpoints(families: Iterable[Family]) -> None:
    """For sessions that are read anew and leave none: an older one would bring back what their files once said."""
    with suppress(OSError):
        folder = checkpoint_folder()
        for name in set(map(_name, families)).intersection(os.listdir(folder)):
            (folder / name).unlink(missing_ok=True)


def _write_checked(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.writelines([zlib.crc32(data).to_bytes(4), data])


def _read_checked(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        checksum, data = file.read(4), file.readall()
    if checksum != zlib.crc32(data).to_bytes(4):
        raise ValueError("it is torn")
    return data


def _name(family: Family) -> str:
    return f"{zlib.crc32(family.sources[0].path.encode()):08x}"
