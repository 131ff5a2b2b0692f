"""Worker processes that can be stopped at any moment.

The standard pools cannot be: they hang on a second Ctrl-C, or when a worker dies half way through an answer.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar, cast

from watchbill.base.errors import MachineError

A = TypeVar("A")
R = TypeVar("R")


def in_parallel(do: Callable[[A], R], tasks: list[A], workers: int) -> Iterator[R]:
    """Results as they come. A worker has one task at a time, so they never pile up in memory."""
    with ExitStack() as stack:
        busy = [stack.enter_context(_worker(do)) for _ in tasks[:workers]]
        waiting = tasks[::-1]
        try:
            for pipe in busy:
                pipe.send(waiting.pop())
            while busy:
                pipe = cast(Connection, wait(busy)[0])
                result = pipe.recv()
                busy.remove(pipe)
                if waiting:
                    pipe.send(waiting.pop())
                    busy.append(pipe)
                yield result
        except (EOFError, OSError) as error:
            raise MachineError("A process of the scan was killed.", "Scan again: what is done is kept.") from error


@contextmanager
def _worker(do: Callable[[Any], Any]) -> Iterator[Connection]:
    # A fork starts at once and shares the loaded rules, but is not safe from within a server's threads.
    context: Any = multiprocessing.get_context(
        "fork" if threading.current_thread() is threading.main_thread() else "spawn"
    )
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(do, theirs), daemon=True)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # During a fork, Ctrl-C would be lost.
    try:
        with theirs:
            process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        yield ours
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve(do: Callable[[Any], Any], pipe: Connection) -> None:
    """Leave Ctrl-C to the parent, and never outlive it: a forked worker shares its lock on the index."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(do(pipe.recv()))
