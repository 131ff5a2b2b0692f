"""Durable posts to one space; what a long log adds to posting and reading; how soon a waiting agent wakes."""

import multiprocessing
import os
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from bench.harness import Comparison, alternate
from watchbill.coord import Space

POSTS = 500
TEXT = "The parser is split in two, and its tests pass. The next step is the error messages."
WAKE_LIMIT_MS = 50


def measure(scratch: Path) -> Iterator[Comparison]:
    space = Space.open("bench", scratch, passport_id="writer")
    line = filled(space, 1)
    with (scratch / "bare.jsonl").open("ab", buffering=0) as bare:

        def append() -> None:
            bare.write(line)
            os.fsync(bare.fileno())

        sides = {"watchbill": partial(space.post, TEXT), "append and fsync": append}
        rates = alternate({name: lambda post=post: 1000 / _mean_ms(post) for name, post in sides.items()}, 7)
    yield Comparison("Durable posts to one space", "posts/s", rates, 0.4, higher_is_better=True)

    sizes = {f"{count:,} messages": count for count in (1_000_000, 100)}
    spaces = {name: Space.open(name, scratch, passport_id="writer") for name in sizes}
    for name, count in sizes.items():
        filled(spaces[name], count)
    for work, operation in {
        "Reading the newest 20 messages": lambda each: each.messages(limit=20),
        "One post": lambda each: each.post(TEXT),
    }.items():
        sides = {name: partial(_mean_ms, partial(operation, each)) for name, each in spaces.items()}
        yield Comparison(work, "ms", alternate(sides, 5), 1.2)

    wakes = {"watchbill": _wake_ms(space, scratch), "the limit": [WAKE_LIMIT_MS]}
    yield Comparison("From the start of a post until a waiting process has it", "ms", wakes, 1.0)


def filled(space: Space, count: int) -> bytes:
    """Give a new space this many messages, and return the line of one."""
    space.post(TEXT)
    path = space.store.message_log(space.id).path
    line = path.read_bytes()
    with path.open("ab") as log:
        log.writelines(line for _ in range(count - 1))
        log.flush()
        os.fsync(log.fileno())
    return line


def _mean_ms(operation: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(POSTS):
        operation()
    return (time.perf_counter() - start) * 1000 / POSTS


def _wake_ms(space: Space, root: Path) -> list[float]:
    ours, theirs = multiprocessing.Pipe()
    waiter = multiprocessing.Process(target=_wait, args=(root, theirs))
    waiter.start()
    ours.recv()
    samples = []
    for _ in range(100):
        time.sleep(random.uniform(0.01, 0.03))
        start = time.monotonic()
        space.post(TEXT)
        samples.append((ours.recv() - start) * 1000)
    waiter.terminate()
    return samples


def _wait(root: Path, woken: Connection) -> None:
    space = Space.open("bench", root, passport_id="waiter")
    page = space.read(limit=0)
    while True:
        woken.send(time.monotonic())
        page = space.read(after=page.cursor, wait=60)
