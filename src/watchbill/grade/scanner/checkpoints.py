"""Where the reading of a live session stopped, so that only what it adds has to be read.

A checkpoint holds unredacted text and can be made again, so it is kept outside the index, and not for long.
"""

import os
import zlib
from contextlib import suppress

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
    """The part of a file that has been read. While it is the same, the file has only grown.

    Only its ends are compared, so that going on costs the same at any size. Text that is added or removed in the
    middle shifts the far end, and most programs that edit a file put a new one in its place.
    """

    path: str
    length: int
    inode: int
    checksum: int

    @classmethod
    def of(cls, source: Source, length: int) -> "_Prefix":
        start = next(blocks(source.path), b"")[:length]
        end = next(blocks(source.path, length - len(start)), b"")[: len(start)]
        return cls(source.path, length, os.stat(source.path).st_ino, zlib.crc32(end, zlib.crc32(start)))


class _Saved(Struct):
    version: str
    prefixes: list[_Prefix]
    tally: Raw
    readers: list[Raw]


class Checkpoint:
    """One session's. Losing it costs only time, so it is written in place and not synced, and no failure is an error.

    zlib's checksum tells one that a crash or a second writer has torn.
    """

    def __init__(self, family: Family) -> None:
        self._kind = readers()[family.harness]
        self._version = " ".join([GRADING_VERSION, *(gone.id for gone in family.remains)])
        self._sources = family.sources
        self._name = f"{zlib.crc32(family.sources[0].path.encode()):08x}"

    def load(self) -> tuple[Tally, list[Reader]] | None:
        """The saved state, if the session still has the same files and they have only grown."""
        with suppress(OSError, zlib.error, *UNREADABLE):
            saved = decode(zlib.decompress((checkpoint_folder() / self._name).read_bytes()), type=_Saved)
            now = [_Prefix.of(source, read.length) for source, read in zip(self._sources, saved.prefixes, strict=True)]
            if saved.version == self._version and now == saved.prefixes:
                return decode(saved.tally, type=Tally), [decode(state, type=self._kind) for state in saved.readers]
        return None

    def save(self, tally: Tally, agents: list[Reader]) -> None:
        offsets = [reader.offset for reader in agents if isinstance(reader, LineReader)]
        if offsets:
            with suppress(OSError, *UNREADABLE):
                prefixes = list(map(_Prefix.of, self._sources, offsets))
                saved = _Saved(self._version, prefixes, Raw(encode(tally)), [Raw(encode(one)) for one in agents])
                (checkpoint_folder() / self._name).write_bytes(zlib.compress(encode(saved), level=0))
