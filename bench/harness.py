"""What the rows share: a scratch home, peers in environments of their own, alternating runs, and the report."""

import hashlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import psutil

BIN = Path(sys.executable).parent
CACHE = Path(os.environ.get("WATCHBILL_CACHE") or Path(__file__).parent.parent / ".cache")
_USER_ENVIRONMENT = dict(os.environ)  # Installers need the user's own registry settings.


def isolate(scratch: Path) -> None:
    """Keep this process and its children away from the user's own state, transcripts and keys."""
    for name in list(os.environ):
        if re.match(r"(WATCHBILL|ANTHROPIC|OPENAI|LITELLM|LLM|SEEDROP|CLAUDE|CODEX|GEMINI|OPENCODE|XDG)_", name):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Installed programs do not compile themselves at each start.
    os.environ.update(HOME=str(scratch), WATCHBILL_HOME=str(scratch / "watchbill"), WATCHBILL_CACHE=str(CACHE))


def python_peer(*requirements: str) -> Path:
    """The `bin` folder of a virtual environment that holds these pinned packages."""
    return _peer(
        requirements,
        lambda folder: [
            [BIN / "uv", "venv", "--quiet", "--clear", "--python", sys.executable, folder],
            [BIN / "uv", "pip", "install", "--quiet", "--python", folder / "bin/python", *requirements],
        ],
    ).joinpath("bin")


def npm_peer(*packages: str) -> Path:
    """The `node_modules` folder that holds these pinned packages."""
    install = ["npm", "install", "--silent", "--no-audit", "--no-fund", *packages, "--prefix"]
    return _peer(packages, lambda folder: [[*install, folder]]) / "node_modules"


def _peer(packages: tuple[str, ...], commands: Callable[[Path], list[list[str | Path]]]) -> Path:
    folder = CACHE / "peers" / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    if not (folder / "installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for command in commands(folder):
            subprocess.run(command, check=True, env=_USER_ENVIRONMENT)
        (folder / "installed").touch()
    return folder


def alternate(sides: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Sample each side in turn, so that a slow minute falls on all of them."""
    samples: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, sample in sides.items():
            samples[name].append(sample())
    return samples


def milliseconds(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=cwd, input=stdin.encode(), check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1000


def resident_mib(process: psutil.Process) -> float:
    """Of a process and its children. Pages that they share count once for each, so this errs high."""
    total = 0
    with suppress(psutil.Error):
        for one in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += one.memory_info().rss
    return total / 2**20


def peak_mib(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> float:
    """The most memory that a command holds. It is sampled, in a run that is not timed."""
    peak = 0.0
    with psutil.Popen(command, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(stdin.encode())
        while process.poll() is None:
            peak = max(peak, resident_mib(process))
            time.sleep(0.001)
    return peak


@dataclass
class Comparison:
    """Samples by side, ours first. The ratio is of medians, ours to the best peer's."""

    work: str
    unit: str
    samples: dict[str, list[float]]
    target: float
    higher_is_better: bool = False
    note: str = ""
    mib: dict[str, float] = field(default_factory=dict)
    """Memory, by side."""

    def __str__(self) -> str:
        ours, *peers = map(median, self.samples.values())
        ratio = ours / (max(peers) if self.higher_is_better else min(peers))
        holds = ratio >= self.target if self.higher_is_better else ratio <= self.target
        bound = "at least" if self.higher_is_better else "at most"
        lines = [
            f"  {name:<28}{median(values):>10.4g} {self.unit}  ({min(values):.4g} to {max(values):.4g})"
            + (f"  {self.mib[name]:.0f} MiB" if name in self.mib else "")
            for name, values in self.samples.items()
        ]
        verdict = f"  ratio {ratio:.2f}, target {bound} {self.target}: {'holds' if holds else 'MISSED'}. {self.note}"
        return "\n".join([self.work, *lines, verdict.rstrip()])
