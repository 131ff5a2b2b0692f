"""Reading what people type, and writing so that what is acknowledged is on disk."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from watchbill.base.errors import WatchbillError


def read_text(path: Path) -> str:
    """A UTF-8 file, without its byte-order mark and with any line ends as `\\n`."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise WatchbillError(f"{path}:{line}: this is not UTF-8 text.", "Save the file as UTF-8.") from error


def write_atomic(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Replace a file, so that a reader or a crash meets the old content or the new.

    Missing folders are made. `mode` (less the umask) is for a new file: an existing one keeps its own.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), path.stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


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
