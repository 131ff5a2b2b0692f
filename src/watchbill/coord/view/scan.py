"""Comparing the files on disk with a manifest. Only a file whose stamp has changed is read."""

import hashlib
import os
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from watchbill.coord.view.listing import list_files
from watchbill.coord.view.records import File, FileKind

LARGEST_FILE = 50 * 2**20
UNSTAMPED = 0

_EXTENSIONS: dict[FileKind, str] = {
    "doc": ".md .mdx .txt .rst",
    "config": ".json .toml .yaml .yml .ini",
    "source": ".ts .tsx .js .jsx .py .rs .go .java .rb .php",
    "data": ".csv .tsv .sqlite .db",
    "asset": ".png .jpg .jpeg .gif .svg .webp .ico",
}
_KINDS = {extension: kind for kind, extensions in _EXTENSIONS.items() for extension in extensions.split()}
_PUNCTUATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # In the order of Unicode collation, which Seedrop sorts by.
_COLLATION = str.maketrans(_PUNCTUATION, "".join(map(chr, range(len(_PUNCTUATION)))))


class Scan(NamedTuple):
    """The files as they are now, in the manifest's order, with a stamp and a modification time for each."""

    files: list[File]
    stamps: list[int]
    modified_ns: list[int]
    added: list[str]
    changed: list[str]
    removed: list[str]

    def modified_after(self, milliseconds: int) -> list[str]:
        """Newest first."""
        start = (milliseconds + 1) * 1_000_000
        found = [(-at, file.path) for at, file in zip(self.modified_ns, self.files, strict=True) if at >= start]
        return [path for _, path in sorted(found)]


def kind_of(path: str) -> FileKind:
    *folders, name = path.lower().split("/")
    if "test" in folders or "tests" in folders or ".test." in name:
        return "test"
    kind = _KINDS.get(os.path.splitext(name)[1], "other")
    return "config" if name.startswith(".") and kind != "doc" else kind


def scan(
    root: Path, from_git: Callable[[], list[str]], ignore: list[str], known: list[File], stamps: list[int] | None
) -> Scan:
    """`stamps` are those of the scan that gave `known`, under the same `ignore`, or `None` to read every file."""
    looks, known_paths = _look_at(root, known), {file.path for file in known}  # Git is still at work.
    listed = list_files(root, from_git(), ignore, known_paths if stamps else frozenset())
    new = [File(path, kind_of(path), 0, "") for path in listed - known_paths if _is_unicode(path)]
    old_stamps = (stamps or [UNSTAMPED] * len(known)) + [UNSTAMPED] * len(new)
    found = Scan([], [], [], [], [], [])
    for file, old_stamp, look in zip(known + new, old_stamps, looks + _look_at(root, new), strict=True):
        if not look or file.path not in listed:
            continue
        stamp, modified_ns = look
        if stamp != old_stamp:
            try:
                file, is_settled = _reread(root, file, found)
            except OSError:
                continue
            stamp = stamp if is_settled else UNSTAMPED
        found.files.append(file)
        found.stamps.append(stamp)
        found.modified_ns.append(modified_ns)
    if len(found.files) != len(known) + len(found.added):
        found.removed.extend(sorted(known_paths - {file.path for file in found.files}))
    return _in_order(found) if found.added else found


def _look_at(root: Path, files: list[File]) -> list[tuple[int, int] | None]:
    """Each file's stamp and modification time, if it is there."""
    looks: list[tuple[int, int] | None] = []
    folder = os.open(root, os.O_RDONLY)
    try:
        for file in files:
            try:
                status = os.lstat(file.path, dir_fd=folder)
                modified_ns = status.st_mtime_ns
                looks.append((hash((status.st_size, modified_ns, status.st_ctime_ns, status.st_ino)), modified_ns))
            except (OSError, ValueError):
                looks.append(None)
    finally:
        os.close(folder)
    return looks


def _reread(root: Path, file: File, found: Scan) -> tuple[File, bool]:
    """The file's record as it is now, and whether its stamp can be trusted next time."""
    status = os.lstat(path := f"{root}/{file.path}")
    if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_FILE:
        raise OSError("not a file that a manifest lists")
    is_settled = _is_settled(status)
    with open(path, "rb", buffering=0) as stream:
        content = stream.readall()
    digest = hashlib.sha256(content).hexdigest()
    if digest != file.hash:
        (found.changed if file.hash else found.added).append(file.path)
    return structs.replace(file, kind=kind_of(file.path), size_bytes=len(content), hash=digest), is_settled


def _is_settled(status: os.stat_result) -> bool:
    """A file written in the present tick of the file system's clock could change again and keep its stamp."""
    tick_ns = 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return abs(time.time_ns() - status.st_ctime_ns) > tick_ns


def _is_unicode(path: str) -> bool:
    """JSON cannot hold a name that is not."""
    return path.isascii() or not any("\ud800" <= character <= "\udfff" for character in path)


def _in_order(found: Scan) -> Scan:
    keys = [(file.path.lower().translate(_COLLATION), file.path.swapcase()) for file in found.files]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return found._replace(
        files=[found.files[index] for index in order],
        stamps=[found.stamps[index] for index in order],
        modified_ns=[found.modified_ns[index] for index in order],
        added=sorted(found.added),
    )
