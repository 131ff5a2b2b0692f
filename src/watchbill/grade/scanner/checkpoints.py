"""Where the reading of a live session stopped, so that only what it adds has to be read.

A checkpoint holds unredacted text and can be made again, so it is kept outside the index, and not for long.
"""

import os
import zlib
from contextlib import suppress

from msgspec import Raw, Struct
from msgspec.msgpack import decode, encode

from watchbill.grade.adapters import readers
from watchbill.grade.adapters.lines import LineReader
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import open_transcript
from watchbill.grade.index.database import checkpoint_folder
from watchbill.grade.scanner.families import GRADING_VERSION, Family
from watchbill.grade.scanner.tally import Tally

_BLOCK_BYTES = 2**18


class _Prefix(Struct):
    """The part of a file that has been read. While its checksum holds, the file has only grown."""

    path: str
    length: int = 0
    checksum: int = 0

    def up_to(self, length: int) -> "_Prefix":
        checksum, done = self.checksum, self.length
        with open_transcript(self.path, done) as file:
            while block := file.read(min(length - done, _BLOCK_BYTES)):
                checksum, done = zlib.crc32(block, checksum), done + len(block)
        return _Prefix(self.path, done, checksum)


class _Saved(Struct):
    version: str
    prefixes: list[_Prefix]
    tally: Raw
    readers: list[Raw]


class Checkpoint:
    """One session's. Losing it costs only time, so it is not synced, and no failure here is an error."""

    def __init__(self, family: Family) -> None:
        self._kind = readers()[family.harness]
        self._version = " ".join([GRADING_VERSION, *(gone.id for gone in family.remains)])
        self._prefixes = [_Prefix(source.path) for source in family.sources]
        self._path = checkpoint_folder() / f"{zlib.crc32(family.sources[0].path.encode()):08x}"

    def load(self) -> tuple[Tally, list[Reader]] | None:
        """The saved state, if the session still has the same files and they have only grown."""
        with suppress(OSError, ValueError):
            saved = decode(self._path.read_bytes(), type=_Saved)
            now = [start.up_to(read.length) for start, read in zip(self._prefixes, saved.prefixes, strict=True)]
            if saved.version == self._version and now == saved.prefixes:
                self._prefixes = now
                return decode(saved.tally, type=Tally), [decode(state, type=self._kind) for state in saved.readers]
        return None

    def save(self, tally: Tally, agents: list[Reader]) -> None:
        offsets = [reader.offset for reader in agents if isinstance(reader, LineReader)]
        if offsets:
            with suppress(OSError):
                prefixes = list(map(_Prefix.up_to, self._prefixes, offsets))
                saved = _Saved(self._version, prefixes, Raw(encode(tally)), [Raw(encode(one)) for one in agents])
                self._path.parent.mkdir(mode=0o700, exist_ok=True)
                draft = self._path.with_suffix(f".{os.urandom(4).hex()}")
                draft.write_bytes(encode(saved))
                draft.replace(self._path)
