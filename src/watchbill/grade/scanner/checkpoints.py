"""Where the reading of a live session stopped, so that only what it adds has to be read.

A checkpoint holds unredacted text and can be made again, so it is kept outside the index, and not for long.
"""

import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from watchbill.base.files import write_atomic
from watchbill.grade.adapters import readers
from watchbill.grade.adapters.lines import LineReader
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.index.database import checkpoint_folder
from watchbill.grade.scanner.families import GRADING_VERSION, Family
from watchbill.grade.scanner.tally import Tally


class _Checkpoint(Struct):
    version: str
    tally: Raw
    readers: list[Raw]
    checksums: list[int]


def save(family: Family, tally: Tally, agents: list[Reader]) -> None:
    resumable = [reader for reader in agents if isinstance(reader, LineReader)]
    if len(resumable) == len(agents):
        encode = msgspec.msgpack.encode
        with suppress(OSError):
            checksums = [reader.checksum() for reader in resumable]
            states = [Raw(encode(reader)) for reader in resumable]
            checkpoint = _Checkpoint(GRADING_VERSION, Raw(encode(tally)), states, checksums)
            write_atomic(_path(family), encode(checkpoint), mode=0o600)


def load(family: Family) -> tuple[Tally, list[Reader]] | None:
    """The saved state, if the session still has the same files and they have only grown."""
    decode, kind = msgspec.msgpack.decode, readers()[family.harness]
    with suppress(OSError, ValueError):
        checkpoint = decode(_path(family).read_bytes(), type=_Checkpoint)
        if checkpoint.version != GRADING_VERSION or not issubclass(kind, LineReader):
            return None
        agents = [decode(state, type=kind) for state in checkpoint.readers]
        same_files = [reader.source.path for reader in agents] == [source.path for source in family.sources]
        if same_files and [reader.checksum() for reader in agents] == checkpoint.checksums:
            return decode(checkpoint.tally, type=Tally), list(agents)
    return None


def _path(family: Family) -> Path:
    return checkpoint_folder() / f"{zlib.crc32(family.sources[0].path.encode()):08x}"
