"""Sharing sessions out among the cores."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MAX_WORKERS, len(batches) // 2)
    if workers < 2:
        return map(partial(_do, work), batches)
    from watchbill.grade.scanner.processes import in_parallel

    return in_parallel(partial(_do, work), batches, workers)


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
