"""Reading what people type, and writing so that what is acknowledged is on disk."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from watchbill.base.errors import WatchbillError

_DRAFT = ".watchbill-draft-"


def read_text(path: Path) -> str:
    """A UTF-8 file, without its byte-order mark and with any line ends as `\\n`."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise WatchbillError(f"{path}:{line}: this is not UTF-8 text.", "Save the file as UTF-8.") from error


def write_atomic(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    with replacing(path, mode=mode) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Write a file's new content, so that a reader or a crash meets the old content or all of the new.

    Missing folders are made. `mode` (less the umask) is for a new file: an existing one keeps its own.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with _naming(path):
        draft, file = _new_draft(path.parent, mode)
        with file:
            try:
                with suppress(FileNotFoundError):
                    os.fchmod(file.fileno(), path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
                draft.replace(path)
            finally:
                _remove(draft, file.fileno())
    sync_folder(path.parent)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """A full disk's error names no file, and a draft's name means nothing to the user."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or _DRAFT in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def _new_draft(folder: Path, mode: int) -> tuple[Path, BinaryIO]:
    """Drafts take the lowest free number and are locked while in use, so the next write finds what a crash left."""
    number = 0
    while True:
        draft = folder / f"{_DRAFT}{number}.tmp"
        try:
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        except FileExistsError:
            number += not _remove_abandoned(draft)
            continue
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.fstat(descriptor).st_nlink:  # Until it was locked, another writer could take it for abandoned.
            return draft, open(descriptor, "wb")
        os.close(descriptor)


def _remove_abandoned(draft: Path) -> bool:
    with suppress(OSError), open(os.open(draft, os.O_RDWR | os.O_NOFOLLOW), "rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _remove(draft, file.fileno())
        return True
    return False


def _remove(draft: Path, descriptor: int) -> None:
    """Only if the name is still this file's: once a draft is renamed, its name passes to the next writer."""
    with suppress(FileNotFoundError):
        if os.path.samestat(draft.lstat(), os.fstat(descriptor)):
            draft.unlink()


def sync_folder(folder: Path) -> None:
    """Make the creation, renaming or removal of a file in this folder durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold a lock file against other threads and processes. The kernel frees it when its holder dies.

    Without `wait`, a lock that is taken raises `BlockingIOError`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield


def stored_key(path: Path) -> str:
    """The random key in this file, made on first use and readable by its owner alone."""
    with locked(path.with_suffix(".lock")):
        if not path.exists():
            write_atomic(path, os.urandom(24).hex().encode(), mode=0o600)
        return read_text(path).strip()
