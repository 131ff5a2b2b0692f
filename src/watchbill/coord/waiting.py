"""Blocking until files change, so that agents need not poll.

A `stat` every 10 ms costs next to nothing, and unlike the kernel's watches it has no per-user limit, needs no file to
exist yet, and works on network folders.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from watchbill.coord.errors import InvalidError

T = TypeVar("T")

TICK_S = 0.01
RECHECK_S = 0.25
"""Look again this often regardless: a lease ends with no file changing."""


def ticks(paths: Sequence[Path], seconds: float) -> Iterator[bool]:
    """Whether to look now: at first, after a change, and at the end. The caller sleeps `TICK_S` between items."""
    if not seconds >= 0:
        raise InvalidError(f"Cannot wait for {seconds} seconds.")
    deadline, recheck, seen = time.monotonic() + seconds, 0.0, None
    while (now := time.monotonic()) < deadline:
        state = [_state(path) for path in paths]
        if due := state != seen or now >= recheck:
            seen, recheck = state, now + RECHECK_S
        yield due
    yield True


def wait_for(look: Callable[[], T], paths: Sequence[Path], seconds: float) -> T:
    """The first result of `look` that is true, or its last when the time is up."""
    for due in ticks(paths, seconds):
        if due and ((found := look()) or not seconds):
            break
        time.sleep(TICK_S)
    return found


def _state(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
