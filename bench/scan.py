"""The first scan and grading of 1 GB of transcripts, beside ccusage, which only counts their tokens."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

from bench.corpus import Transcript, write_corpus
from bench.harness import BIN, Comparison, alternate, npm_peer, peak_mib

CORPUS_BYTES = 10**9
MEMORY_LIMIT_MIB = 250
USAGE = [BIN / "watchbill", "grade", "usage", "--by", "day", "--json"]


class Sides:
    """Each side reports usage by day, and its time counts only if its total is the true one."""

    def __init__(self, sessions: list[Transcript]) -> None:
        self.sessions = sessions
        # The native program itself: its npm wrapper would add the start of Node.js to every run.
        (program,) = npm_peer("ccusage@20.0.24").glob("@ccusage/*/bin/ccusage")
        program.chmod(0o755)
        self.daily = [program, "daily", "--json", "--offline"]

    def mib(self) -> dict[str, float]:
        return {"watchbill": peak_mib(*USAGE), "ccusage": peak_mib(*self.daily)}

    def watchbill(self) -> float:
        seconds, days = _timed(USAGE)
        self._check("watchbill", sum(day["tokens"]["total"] for day in days))
        return seconds

    def ccusage(self) -> float:
        seconds, report = _timed(self.daily)
        self._check("ccusage", report["totals"]["totalTokens"])
        return seconds

    def _check(self, side: str, counted: int) -> None:
        true = sum(session.tokens for session in self.sessions)
        if counted != true:
            raise SystemExit(f"{side} counted {counted:,} tokens; the corpus has {true:,}.")


def _timed(command: list) -> tuple[float, object]:
    start = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, json.loads(output)


def measure(scratch: Path) -> Iterator[Comparison]:
    sides = Sides(write_corpus(scratch, CORPUS_BYTES))

    def first_scan() -> float:
        """With no index, and with no prices looked up yet."""
        os.environ["WATCHBILL_HOME"] = os.environ["WATCHBILL_CACHE"] = mkdtemp(dir=scratch)
        return sides.watchbill()

    mib = sides.mib()
    memory = (
        f"Memory of at most {MEMORY_LIMIT_MIB} MiB: {'holds' if mib['watchbill'] <= MEMORY_LIMIT_MIB else 'MISSED'}."
    )
    samples = alternate({"watchbill": first_scan, "ccusage": sides.ccusage}, rounds=5)
    work = f"first scan of {CORPUS_BYTES / 1e9:g} GB in {len(sides.sessions):,} sessions"
    yield Comparison(work, "s", samples, target=1.0, note=memory, mib=mib)
