"""The hooks and `--help` as whole commands, beside a Python that does nothing. The stop hook, on a 20 MB transcript."""

import json
import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from bench.corpus import ClaudeCode
from bench.harness import BIN, Comparison, alternate, milliseconds, peak_mib

TRANSCRIPT_BYTES = 20 * 10**6
STOP_LIMIT_MS = 300

Gauge = Callable[..., float]
"""Runs a command, and gives its time or its memory."""


def measure(scratch: Path) -> Iterator[Comparison]:
    repo = scratch / "repo"
    subprocess.run(["git", "init", "-q", repo], check=True)

    milliseconds(BIN / "watchbill", "setup", "--yes", cwd=repo)
    transcript, files = ClaudeCode(scratch, random.Random(0)), count()

    def hook(gauge: Gauge, name: str, **fields: object) -> float:
        event = {"session_id": transcript.id, "transcript_path": str(transcript.path), "cwd": str(repo), **fields}
        stdin = json.dumps(event | {"hook_event_name": name})
        return gauge(BIN / "watchbill", "hook", "claude-code", cwd=repo, stdin=stdin)

    def bare(gauge: Gauge) -> float:
        return gauge(sys.executable, "-c", "pass")

    ours = {
        "The hook before an edit, of a new file each time": lambda gauge: hook(
            gauge, "PreToolUse", tool_name="Write", tool_input={"file_path": f"{repo}/{next(files)}.py", "content": ""}
        ),
        "The hook after each tool": lambda gauge: hook(gauge, "PostToolUse", tool_name="Read"),
        "--help": lambda gauge: gauge(BIN / "watchbill", "--help"),
    }
    for work, side in ours.items():
        sides = {"watchbill": side, "python -c pass": bare}
        samples = alternate({name: partial(one, milliseconds) for name, one in sides.items()}, 21)
        yield Comparison(work, "ms", samples, 8.0, mib={name: one(peak_mib) for name, one in sides.items()})

    size = 0
    while size < TRANSCRIPT_BYTES:
        size += transcript.grow()

    def first_stop(gauge: Gauge) -> float:
        shutil.rmtree(scratch / "watchbill" / "grade" / "checkpoints", ignore_errors=True)
        return hook(gauge, "Stop")

    def next_stop(gauge: Gauge) -> float:
        transcript.grow()
        return hook(gauge, "Stop")

    for work, side in {"never read before": first_stop, "one turn longer than at the last stop": next_stop}.items():
        samples = alternate({"watchbill": partial(side, milliseconds), "the limit": lambda: STOP_LIMIT_MS}, 9)
        mib = {"watchbill": side(peak_mib)}
        yield Comparison(f"The stop hook on a 20 MB transcript, {work}", "ms", samples, 1.0, mib=mib)
    assert list(repo.glob(".seedrop/view/continuity/*.json")), "the stop hook left no handoff"
    assert not (repo / ".seedrop/hooks/last-failure.txt").exists(), "a hook failed"
