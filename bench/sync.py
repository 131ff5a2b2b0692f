"""`watchbill view sync` of 40,000 unchanged files, as a whole command, beside `git status`."""

import random
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import BIN, Comparison, alternate, milliseconds, peak_mib

FILES = 40_000
_WORDS = ["api", "auth", "cache", "client", "core", "data", "event", "model", "parser", "query", "store", "view"]
_GIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]


def measure(scratch: Path) -> Iterator[Comparison]:
    repo = scratch / "repo"
    write_tree(repo, FILES)
    commands = {"watchbill": [BIN / "watchbill", "view", "sync"], "git status": ["git", "status"]}
    first = milliseconds(*commands["watchbill"], cwd=repo)
    samples = alternate({name: partial(milliseconds, *command, cwd=repo) for name, command in commands.items()}, 11)
    mib = {name: peak_mib(*command, cwd=repo) for name, command in commands.items()}
    note = f"The first sync, which hashes every file, took {first:,.0f} ms."
    yield Comparison(f"Sync of {FILES:,} unchanged files", "ms", samples, 6.0, note=note, mib=mib)


def write_tree(repo: Path, files: int) -> None:
    """A repo of this many files, all committed."""
    chance = random.Random(0)
    folders = [repo.joinpath(*chance.choices(_WORDS, k=chance.randint(1, 4))) for _ in range(files // 20)]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    for number in range(files):
        name = f"{chance.choice(_WORDS)}_{number}{chance.choice(['.py', '.ts', '.md', '.json'])}"
        (chance.choice(folders) / name).write_text(" ".join(chance.choices(_WORDS, k=chance.randint(10, 500))))
    (repo / ".gitignore").write_text("__pycache__/\n*.py[cod]\n.venv/\nbuild/\n*.log\n")
    time.sleep(1)  # Git reads again any file that is as new as its index.
    for step in ("init -q", "add -A", "commit -qm All"):
        subprocess.run(_GIT + step.split(), cwd=repo, check=True)
