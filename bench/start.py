"""`watchbill up` to its first answer on /health, PostgreSQL's start included, not the first time."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Comparison
from bench.stage import watchbill_up
from watchbill.testing import ScriptedModel


def measure(scratch: Path) -> Iterator[Comparison]:
    def sample() -> float:
        started = time.perf_counter()
        with watchbill_up(model.url):
            return time.perf_counter() - started

    with ScriptedModel() as model:
        _, *samples = (sample() for _ in range(6))
    yield Comparison("up to ready", "s", {"watchbill": samples, "the target": [3]}, target=1)
