"""How many requests one key may make of this process, and how many wrong keys one machine may try."""

import math
import time
from collections import defaultdict, deque
from typing import Annotated

from pydantic import StringConstraints

from watchbill.agents.settings import Section, Settings

_SECONDS = {"second": 1, "minute": 60, "hour": 3600}
_MOST_WRONG_KEYS = 20

Rate = Annotated[str, StringConstraints(to_lower=True, pattern=r"(?i)^[1-9][0-9]* */ *(second|minute|hour)$")]


class RateSettings(Section, frozen=True):
    rate_limit_enabled: bool = False
    rate_limit_default: Rate = "100/minute"
    rate_limit_chat: Rate = "30/minute"


class RateLimit:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.section(RateSettings)
        self._admitted: dict[tuple[str, bool], deque[float]] = defaultdict(deque)

    def admit(self, key: str, *, chat: bool) -> int:
        """Count a request and give 0, or else give the seconds until there is room for it."""
        if not self._settings.rate_limit_enabled:
            return 0
        most, unit = (self._settings.rate_limit_chat if chat else self._settings.rate_limit_default).split("/")
        times, now = self._admitted[key, chat], time.monotonic()
        start = now - _SECONDS[unit.strip()]
        while times and times[0] <= start:
            times.popleft()
        if len(times) >= int(most):
            return math.ceil(times[0] - start)
        times.append(now)
        return 0


class WrongKeys:
    """Keys that users choose can be guessed. A stale client that keeps sending one key counts once."""

    def __init__(self) -> None:
        self._tried: dict[str, set[int]] = {}
        self._until = 0.0

    def wait(self, address: str) -> int:
        """The seconds until this address may try a key again, or 0."""
        if (now := time.monotonic()) >= self._until:
            self._tried, self._until = {}, now + _SECONDS["minute"]
        return math.ceil(self._until - now) if len(self._tried.get(address, ())) >= _MOST_WRONG_KEYS else 0

    def note(self, address: str, key: str) -> None:
        self._tried.setdefault(address, set()).add(hash(key))
