"""What this machine has for running models."""

import platform
import shutil
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import msgspec
import psutil

from watchbill.base.home import cache
from watchbill.base.node_key import key_id
from watchbill.fleet import hardware
from watchbill.fleet.hardware import Card
from watchbill.fleet.records import slug
from watchbill.fleet.settings import Settings, load_settings

GIB = 2**30
Backend = Literal["cpu", "cuda", "metal"]

_SHARE_OF_RAM: dict[Backend, float] = {"cpu": 0.8, "cuda": 0.8, "metal": 0.7}
"""The rest is for the user's other work. Metal gives a process between two thirds and three quarters."""
_KEPT_FREE_ON_A_CARD = GIB  # llama.cpp's own margin.


class Profile(msgspec.Struct, frozen=True):
    key_id: str
    """This node, and no other."""
    system_id: str
    """Its hardware class, which like machines share."""
    chip: str
    gpus: list[Card]
    backend: Backend
    """What llama.cpp runs on here: `cpu` in spite of a card, if it was built without CUDA."""
    os_name: str
    os_version: str
    cpu_cores: int
    usable_cores: int
    memory_total_bytes: int
    memory_limit_bytes: int
    """What models may use in all, the cards' memory included."""
    vram_usable_bytes: int
    disk_free_bytes: int


def machine_profile(settings: Settings | None = None) -> Profile:
    settings = settings or load_settings()
    chip, memory, cards = hardware.chip(), psutil.virtual_memory().total, hardware.nvidia_cards()
    backend = _backend(cards)
    vram = sum(max(0, card.memory_bytes - _KEPT_FREE_ON_A_CARD) for card in cards) if backend == "cuda" else 0
    limit = hardware.usable_memory() * _SHARE_OF_RAM[backend] + vram
    return Profile(
        key_id=key_id(),
        system_id=system_id(chip, memory, cards),
        chip=chip,
        gpus=cards,
        backend=backend,
        os_name=platform.system(),
        os_version=platform.release(),
        cpu_cores=psutil.cpu_count() or 1,
        usable_cores=settings.threads or hardware.usable_cores(),
        memory_total_bytes=memory,
        memory_limit_bytes=int(limit if settings.memory_gb is None else settings.memory_gb * 1e9),
        vram_usable_bytes=vram,
        disk_free_bytes=shutil.disk_usage(cache()).free,
    )


def system_id(chip: str, memory_bytes: int, cards: Sequence[Card] = ()) -> str:
    """SpacePilot's id, followed by each kind of card, since those decide the speed."""
    kinds = sorted(Counter(_sized(card.name, card.memory_bytes) for card in cards).items())
    return slug(" ".join([_sized(chip, memory_bytes), *(f"{n}x {kind}" if n > 1 else kind for kind, n in kinds)]))


def _sized(name: str, memory_bytes: int) -> str:
    gib = round(memory_bytes / GIB)
    return f"{name} {gib}gb" if gib else name


def _backend(cards: list[Card]) -> Backend:
    if hardware.is_apple_silicon():
        return "metal"
    return "cuda" if cards and hardware.llama_cpp_has_cuda() else "cpu"
