"""Folders of YAML records, each of which is parsed once.

Parsing a file takes a millisecond, and a corpus has thousands. So what was parsed is kept as JSON, under each file's
name, size and times. That is a cache and no stored format: it is made again if it is missing, damaged or another
release's.
"""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from watchbill import __version__
from watchbill.base.files import write_atomic
from watchbill.fleet.records import read_record, stamp_of
from watchbill.fleet.settings import fleet_folder

T = TypeVar("T")

_parsed: dict[Path, dict[str, Any]] = {}


def read_folder(folder: Path, kind: type[T], read: Callable[[Path, type[T]], T] = read_record) -> list[T]:
    """In the order of their paths. Do not alter them."""
    if not (files := sorted(_yaml_files(str(folder)))):
        return []
    store = fleet_folder() / ".parsed" / f"{folder.name}-{zlib.crc32(bytes(folder)):x}.json"
    known = _parsed.get(store) or _load(store, kind)
    found = {stamp: known[stamp] for _, stamp in files if stamp in known}
    try:
        for path, stamp in files:
            if stamp not in found:
                found[stamp] = read(Path(path), kind)
    finally:  # Or one bad file would have all before it parsed again by every call.
        _parsed[store] = found
        if found.keys() != known.keys():
            with suppress(OSError, TypeError, ValueError):  # A full or read-only disk costs only time.
                write_atomic(store, msgspec.json.encode(found))
    return [found[stamp] for _, stamp in files]


def _load(store: Path, kind: Any) -> dict[str, Any]:
    try:
        return msgspec.json.decode(store.read_bytes(), type=dict[str, kind])
    except (OSError, ValueError):
        return {}


def _yaml_files(folder: str) -> Iterator[tuple[str, str]]:
    """Each with its stamp, at any depth, less the hidden ones that editors and macOS leave."""
    with suppress(FileNotFoundError, NotADirectoryError):
        for entry in list(os.scandir(folder)):
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _yaml_files(entry.path)
            elif entry.name.lower().endswith((".yaml", ".yml")) and entry.is_file():
                yield entry.path, f"{__version__} {entry.name} {stamp_of(entry.stat())}"
