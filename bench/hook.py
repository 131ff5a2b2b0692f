"""The hooks and `--help` as whole commands, beside a Python that does nothing. The stop hook, on a 20 MB transcript."""

import json
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from bench.corpus import ClaudeCode
from bench.harness import BIN, Comparison, alternate

TRANSCRIPT_BYTES = 20 * 10**6
STOP_LIMIT_MS = 300


def measure(scratch: Path) -> Iterator[Comparison]:
    repo = scratch / "repo"
    subprocess.run(["git", "init", "-q", repo], check=True)

    def milliseconds(*command: str | Path, stdin: str = "") -> float:
        start = time.perf_counter()
        subprocess.run(command, cwd=repo, input=stdin.encode(), check=True, stdout=subprocess.DEVNULL)
        return (time.perf_counter() - start) * 1000

    milliseconds(BIN / "watchbill", "setup", "--yes")
    transcript, files = ClaudeCode(scratch, random.Random(0)), count()

    def hook(name: str, **fields: object) -> float:
        event = {"session_id": transcript.id, "transcript_path": str(transcript.path), "cwd": str(repo), **fields}
        stdin = json.dumps(event | {"hook_event_name": name})
        return milliseconds(BIN / "watchbill", "hook", "claude-code", stdin=stdin)

    ours = {
        "The hook before an edit, of a new file each time": lambda: hook(
            "PreToolUse", tool_name="Write", tool_input={"file_path": f"{repo}/{next(files)}.py", "content": ""}
        ),
        "The hook after each tool": lambda: hook("PostToolUse", tool_name="Read"),
        "--help": lambda: milliseconds(BIN / "watchbill", "--help"),
    }
    for work, side in ours.items():
        sides = {"watchbill": side, "python -c pass": lambda: milliseconds(sys.executable, "-c", "pass")}
        yield Comparison(work, "ms", alternate(sides, 21), 8.0)

    size = 0
    while size < TRANSCRIPT_BYTES:
        size += transcript.grow()

    def first_stop() -> float:
        shutil.rmtree(scratch / "watchbill" / "grade" / "checkpoints", ignore_errors=True)
        return hook("Stop")

    def next_stop() -> float:
        transcript.grow()
        return hook("Stop")

    for work, side in {"never read before": first_stop, "one turn longer than at the last stop": next_stop}.items():
        samples = alternate({"watchbill": side, "the limit": lambda: STOP_LIMIT_MS}, 9)
        yield Comparison(f"The stop hook on a 20 MB transcript, {work}", "ms", samples, 1.0)
    assert list(repo.glob(".seedrop/view/continuity/*.json")), "the stop hook left no handoff"
    assert not (repo / ".seedrop/hooks/last-failure.txt").exists(), "a hook failed"
