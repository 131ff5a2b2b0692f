"""Staying within a provider's requests and tokens a minute."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

_MINUTE = 60


class Pace:
    """Counts this process's calls."""

    def __init__(self, requests: int | None, tokens: int | None) -> None:
        self._requests, self._tokens = requests or float("inf"), tokens or float("inf")
        self._calls: deque[tuple[float, int]] = deque()
        self.limited = bool(requests or tokens)

    async def wait(self, tokens: int, announce: Callable[[float], None]) -> None:
        """A call that is over the limit by itself goes once the minute is empty."""
        while self._calls:
            seconds = self._calls[0][0] + _MINUTE - time.monotonic()
            if seconds <= 0:
                self._calls.popleft()
            elif len(self._calls) < self._requests and tokens + sum(used for _, used in self._calls) <= self._tokens:
                break
            else:
                announce(seconds)
                await asyncio.sleep(seconds)
        self._calls.append((time.monotonic(), tokens))
