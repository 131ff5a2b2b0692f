"""Telling what a file is, before it is read in full."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from watchbill.grade.adapters.decoding import UNREADABLE, decode
from watchbill.grade.adapters.files import lines_of, whole

_OBJECT = Decoder(dict[str, Any])


class Source(Struct, frozen=True, gc=False, array_like=True):
    """One agent's transcript. A file usually holds one; a database holds many."""

    harness: str
    path: str
    id: str
    parent: str = ""
    """For a subagent, the id of the agent that started it."""
    part: str = ""
    """Tells apart the files of a session that goes on in a new one. Sources equal in id and part are copies."""
    rank: int = 0
    """Of copies, the one with the highest rank is graded, and of those the largest."""
    stamp: str = ""
    """Changes whenever the transcript does. Left empty, it is taken from the file."""
    size: int = 0


class Probe:
    """A file that may be a transcript. It is read only as far as the adapters ask."""

    def __init__(self, path: str, *, expected: bool) -> None:
        self.path = path
        self.name = os.path.basename(path)
        self.stem = os.path.splitext(self.name)[0]
        self.expected = expected
        """It lies where this harness keeps its transcripts."""

    @cached_property
    def header(self) -> dict[str, Any]:
        """The first line of a JSON Lines file; empty if that is no object."""
        return next(self.records(1), {})

    @cached_property
    def document(self) -> dict[str, Any]:
        """The whole of a `.json` file; empty if that is no object."""
        with suppress(*UNREADABLE):
            if self.name.endswith(".json"):
                return decode(_OBJECT, whole(self.path))
        return {}

    def records(self, lines: int) -> Iterator[dict[str, Any]]:
        """The objects on the first lines of a JSON Lines file, for formats that have no header."""
        if not self.name.endswith(".json"):
            for line in islice(filter(bytes.strip, lines_of(self.path)), lines):
                with suppress(*UNREADABLE):
                    yield decode(_OBJECT, line)


def folder_from(variable: str, default: str) -> Path:
    """The folder that a harness's environment variable names, or its default."""
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def matching(folder: Path, pattern: str) -> list[Path]:
    """The paths that match. Where none does, the pattern itself, so that a user can be told where we looked."""
    return sorted(folder.glob(pattern)) or [folder / pattern]
