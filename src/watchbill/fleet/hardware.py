"""Asking the operating system and the NVIDIA driver what this machine has."""

import math
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

_MEMORY_FILES = ("memory.max", "memory.limit_in_bytes")
_ASK_LLAMA_CPP = "import xllamacpp; print(*(device['name'] for device in xllamacpp.get_device_info()))"


class Card(msgspec.Struct, frozen=True):
    name: str
    memory_bytes: int


def chip() -> str:
    if platform.system() == "Darwin":
        return _output("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string").strip() or platform.machine()
    named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1].strip() if named else platform.machine()


def is_apple_silicon() -> bool:
    return (platform.system(), platform.machine()) == ("Darwin", "arm64")


def nvidia_cards() -> list[Card]:
    listing = _output("nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits")
    return [Card(name, int(mib) * 2**20) for name, mib in re.findall(r"^(.+), (\d+)$", listing, re.MULTILINE)]


def llama_cpp_has_cuda() -> bool:
    """Asked in a child, since loading the CUDA runtime takes some of the card's memory for good."""
    return "CUDA" in _output(sys.executable, "-P", "-c", _ASK_LLAMA_CPP)


def usable_cores(root: Path = Path("/")) -> int:
    """Physical cores that this process may keep busy. A second thread on one core only slows a model down."""
    limits = [psutil.cpu_count(logical=False) or psutil.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for group in _control_groups(root, "cpu"):
        match _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory(root: Path = Path("/")) -> int:
    """The machine's memory, or less where a container or a service is held to less."""
    files = (group / name for group in _control_groups(root, "memory") for name in _MEMORY_FILES)
    return min([psutil.virtual_memory().total, *(limit for file in files for limit in _numbers(file))])


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's groups and all above them, in both versions of the hierarchy. The lowest limit holds."""
    with suppress(FileNotFoundError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """None where a file is missing or says `max`."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []


def _output(*command: str) -> str:
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return ""
