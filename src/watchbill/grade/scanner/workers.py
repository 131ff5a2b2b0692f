"""Sharing sessions out among the cores."""

import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

from watchbill.base.errors import WatchbillError
from watchbill.grade.scanner.families import Family

A = TypeVar("A")
R = TypeVar("R")
Job = tuple[Family, A]
"""A session, and what else the work on it is given."""

_BATCH_BYTES = 2**23
_BATCH_SESSIONS = 200
_MAX_WORKERS = 4
"""Each takes about 40 MiB, and one process has to store what all of them find."""


def worked_batches(work: Callable[[Family, A], R], jobs: list[Job[A]]) -> Iterator[tuple[int, list[R]]]:
    """Results as they come, each batch with the bytes that it covers."""
    batches = _batches(jobs)
    workers = min(os.cpu_count() or 1, _MAX_WORKERS, len(batches) // 2)
    do = partial(_do, work)
    return _in_parallel(do, batches, workers) if workers > 1 else map(do, batches)


def _batches(jobs: list[Job[A]]) -> list[list[Job[A]]]:
    """The largest sessions first, so that no worker is left alone with one at the end."""
    batches: list[list[Job[A]]] = []
    room = 0
    for job in sorted(jobs, key=lambda job: -job[0].size):
        if room <= 0 or len(batches[-1]) == _BATCH_SESSIONS:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(job)
        room -= job[0].size
    return batches


def _do(work: Callable[[Family, A], R], batch: list[Job[A]]) -> tuple[int, list[R]]:
    return sum(family.size for family, _ in batch), [work(*job) for job in batch]


def _in_parallel(do: Callable[[A], R], batches: list[A], workers: int) -> Iterator[R]:
    """Only a few batches are out at a time, so results never pile up in memory."""
    from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
    from multiprocessing import get_context

    # A fork starts at once and shares the loaded rules, but is not safe from within a server's threads.
    context = get_context("fork" if threading.current_thread() is threading.main_thread() else "spawn")
    waiting = iter(batches)
    try:
        with ProcessPoolExecutor(workers, context, _start_worker) as pool:
            out = {pool.submit(do, batch) for batch in islice(waiting, 2 * workers)}
            while out:
                done, out = wait(out, return_when=FIRST_COMPLETED)
                out |= {pool.submit(do, batch) for batch in islice(waiting, len(done))}
                yield from (future.result() for future in done)
    except BrokenExecutor as error:
        raise WatchbillError("A process of the scan was killed.", "Scan again: what is done is kept.") from error


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and never outlive it: a forked worker shares its lock on the index."""
    import signal
    from multiprocessing import parent_process

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
