"""Sharing sessions out among the cores."""

import os
import threading
from collections.abc import Iterator
from itertools import islice

from watchbill.base.errors import WatchbillError
from watchbill.grade.index.rows import Graded
from watchbill.grade.records import Skipped
from watchbill.grade.scanner.families import Family
from watchbill.grade.scanner.grading import grade_family

Job = tuple[Family, bool]
"""A session, and whether it is live."""

_BATCH_BYTES = 2**23
_BATCH_SESSIONS = 200
_MAX_WORKERS = 4
"""Each takes about 40 MiB, and one process has to store what all of them find."""


def graded_batches(jobs: list[Job]) -> Iterator[tuple[int, list[Graded | Skipped]]]:
    """Results as they come, each batch with the bytes that it covers."""
    batches = _batches(jobs)
    workers = min(os.cpu_count() or 1, _MAX_WORKERS, len(batches) // 2)
    return _in_parallel(batches, workers) if workers > 1 else map(_grade, batches)


def _batches(jobs: list[Job]) -> list[list[Job]]:
    """The largest sessions first, so that no worker is left alone with one at the end."""
    batches: list[list[Job]] = []
    room = 0
    for job in sorted(jobs, key=lambda job: -job[0].size):
        if room <= 0 or len(batches[-1]) == _BATCH_SESSIONS:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(job)
        room -= job[0].size
    return batches


def _grade(batch: list[Job]) -> tuple[int, list[Graded | Skipped]]:
    return sum(family.size for family, _ in batch), [grade_family(*job) for job in batch]


def _in_parallel(batches: list[list[Job]], workers: int) -> Iterator[tuple[int, list[Graded | Skipped]]]:
    """Only a few batches are out at a time, so results never pile up in memory."""
    from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
    from multiprocessing import get_context

    # A fork starts at once and shares the loaded rules, but is not safe from within a server's threads.
    context = get_context("fork" if threading.current_thread() is threading.main_thread() else "spawn")
    waiting = iter(batches)
    try:
        with ProcessPoolExecutor(workers, context, _start_worker) as pool:
            out = {pool.submit(_grade, batch) for batch in islice(waiting, 2 * workers)}
            while out:
                done, out = wait(out, return_when=FIRST_COMPLETED)
                out |= {pool.submit(_grade, batch) for batch in islice(waiting, len(done))}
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
