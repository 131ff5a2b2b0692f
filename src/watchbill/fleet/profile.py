"""What this machine has for running models."""

import math
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import msgspec
import psutil

from watchbill.base.home import cache
from watchbill.base.node_key import key_id

GIB = 2**30
_SHARE_FOR_MODELS = 0.8


class Profile(msgspec.Struct, frozen=True):
    key_id: str
    """This node, and no other."""
    system_id: str
    """Its hardware class, which like machines share."""
    chip: str
    backend: str
    os_name: str
    os_version: str
    cpu_cores: int
    usable_cores: int
    memory_total_bytes: int
    memory_limit_bytes: int
    disk_free_bytes: int


def machine_profile() -> Profile:
    chip, memory = _chip(), psutil.virtual_memory().total
    return Profile(
        key_id=key_id(),
        system_id=system_id(chip, memory),
        chip=chip,
        backend="metal" if (platform.system(), platform.machine()) == ("Darwin", "arm64") else "cpu",
        os_name=platform.system(),
        os_version=platform.release(),
        cpu_cores=psutil.cpu_count() or 1,
        usable_cores=usable_cores(),
        memory_total_bytes=memory,
        memory_limit_bytes=memory_limit(),
        disk_free_bytes=shutil.disk_usage(cache()).free,
    )


def system_id(chip: str, memory_bytes: int) -> str:
    gib = round(memory_bytes / GIB)
    return re.sub("[^a-z0-9]+", "-", f"{chip}-{gib}gb".lower() if gib else chip.lower()).strip("-")


def usable_cores() -> int:
    """Physical cores that this process may keep busy. A second thread on one core only slows a model down."""
    limits = [psutil.cpu_count(logical=False) or psutil.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    if quota := _container_limit("cpu.max"):
        limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def memory_limit() -> int:
    """What models may use, leaving some for the user's other work."""
    return int(min([psutil.virtual_memory().total, *_container_limit("memory.max")]) * _SHARE_FOR_MODELS)


def _container_limit(name: str) -> list[int]:
    """The numbers in a cgroup file, or none where there is no such file or it says `max`."""
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):
        return []


def _chip() -> str:
    if platform.system() == "Darwin":
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1].strip() if named else platform.machine()
