"""Seedrop's lock on one run's file, taken so that both programs can work in one repo at once."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from watchbill.base.errors import ConflictError
from watchbill.coord.records import read_records, timestamp
from watchbill.coord.waiting import wait_for

PATIENCE_S = 30
STALE_S = 300


class _Holder(msgspec.Struct):
    pid: int
    created_at: str
    target: str


@contextmanager
def run_lock(run_file: Path) -> Iterator[None]:
    lock = run_file.with_name(f"{run_file.name}.lock")

    def take() -> bool:
        for other in filter(_is_abandoned, lock.parent.glob("*.json.lock")):
            other.unlink(missing_ok=True)
        try:
            lock.touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    if not wait_for(take, [lock], PATIENCE_S):
        raise ConflictError(f"Another program has held {lock} for {PATIENCE_S} seconds.", "Try again.")
    try:
        with suppress(OSError):  # On a full disk, saving the run is what should fail, as that names its file.
            lock.write_bytes(msgspec.json.encode(_Holder(os.getpid(), timestamp(), run_file.name)))
        yield
    finally:
        lock.unlink(missing_ok=True)


def _is_abandoned(lock: Path) -> bool:
    """Its holder is dead, or it is old. One that is still empty is being written, for a moment at most."""
    holder = read_records([lock], _Holder)[0].get(lock)
    try:
        age = abs(time.time() - lock.stat().st_mtime)  # The clock may have been set back.
        if holder:
            os.kill(holder.pid, 0)
    except (ProcessLookupError, OverflowError):
        return True
    except FileNotFoundError:
        return False
    except PermissionError:
        pass  # Alive, and another user's.
    return age > (STALE_S if holder else 1)
