"""`grade usage` on the scan's corpus once it is indexed, each time after its largest file has grown."""

import os
from collections.abc import Iterator
from pathlib import Path

from bench.corpus import write_corpus
from bench.harness import Comparison, alternate
from bench.scan import CORPUS_BYTES, Sides


def measure(scratch: Path) -> Iterator[Comparison]:
    sides = Sides(write_corpus(scratch, CORPUS_BYTES))
    os.environ["WATCHBILL_CACHE"] = str(scratch / "cache")  # The shared one holds the prices of all the tests' models.
    sides.watchbill()

    def rescan() -> float:
        sides.sessions[-1].grow()
        return sides.watchbill()

    samples = alternate({"watchbill": rescan, "ccusage": sides.ccusage}, rounds=7)
    sides.sessions[-1].grow()
    yield Comparison(f"usage of {CORPUS_BYTES / 1e9:g} GB, one file grown", "s", samples, target=0.2, mib=sides.mib())
