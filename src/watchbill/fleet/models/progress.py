"""Reports of a pull, fit for a terminal or a page."""

import math
import time
from collections.abc import Callable

OnProgress = Callable[[str, int, int], None]
"""Hears a message, the bytes done and the bytes in all. With a total of 0 the message is a notice, with no bar."""

_SECONDS_BETWEEN_REPORTS = 0.2


class Stage:
    """One step of a pull, which is reported a few times a second and at its end."""

    def __init__(self, message: str, total: int, on_progress: OnProgress) -> None:
        self._message = message
        self._total = total
        self._on_progress = on_progress
        self._done = 0
        self._reported_at = -math.inf

    def advance(self, finished: int) -> None:
        """Count a piece of work as finished."""
        self._done += finished
        self.report(0)

    def report(self, under_way: int) -> None:
        """Say how much is done of the piece in hand."""
        now = time.monotonic()
        if now - self._reported_at >= _SECONDS_BETWEEN_REPORTS or self._done == self._total:
            self._reported_at = now
            self._on_progress(self._message, self._done + under_way, self._total)


def size_text(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
