"""The state of every node, as one of them sees it. Nodes send each other their part of it."""

from datetime import datetime
from typing import Literal

import msgspec

from watchbill.fleet.placement.memory import Shape
from watchbill.fleet.profile import Profile
from watchbill.fleet.registry.experience import Experience

Kind = Literal["text", "embedding"]


class Offer(msgspec.Struct, frozen=True, kw_only=True):
    """A model that a node can serve now."""

    model: str
    catalogue_id: str | None = None
    kind: Kind | None = None
    """An attached server does not say."""
    runtime: str
    system_id: str
    server: str | None = None
    """The attached server that has it."""
    answers: bool = True
    """False while that server hangs."""
    quantisation: str | None = None
    context_window: int | None = None
    shape: Shape | None = None
    """Only a pulled model has one, since only its memory is ours to manage."""
    state: Literal["cold", "loading", "loaded"] = "loaded"
    slots: int = 0
    requests: int = 0
    """Those being answered, and those that wait."""
    memory_bytes: int = 0
    """What is set aside for it while it is loaded."""
    experience: Experience = msgspec.field(default_factory=Experience)

    @property
    def subject(self) -> str:
        return self.catalogue_id or self.model

    def answers_to(self, name: str) -> bool:
        """The hub ignores case in names. Attached servers do not, and Ollama lets its usual tag be left out."""
        if self.server:
            return self.model in (name, f"{name}:latest")
        return name.lower() in (self.model.lower(), self.subject.lower())


class Node(msgspec.Struct, frozen=True, kw_only=True):
    """One that does not answer keeps what it last said. One that has never answered has no profile."""

    key_id: str
    name: str
    state: Literal["ready", "busy", "unreachable", "refused", "client"]
    """A client has no peer port, so it only asks."""
    address: str | None = None
    error: str | None = None
    last_seen_at: datetime | None = None
    profile: Profile | None = None
    usd_per_hour: float = 0
    context_limit: int = 0
    parallel: int = 1
    memory_used_bytes: int = 0
    offers: list[Offer] = []

    @property
    def answers(self) -> bool:
        return self.state in ("ready", "busy")

    def cost_usd(self, seconds: float) -> float:
        return seconds * self.usd_per_hour / 3600


class Picture(msgspec.Struct, frozen=True):
    schema: Literal[1]
    sampled_at: datetime
    serving: bool
    """Whether a fleet runs on this machine."""
    nodes: list[Node]
    """This node first."""


def fast_memory(profile: Profile, used_bytes: int) -> int:
    """What is left of the memory in which a model runs at full speed: the cards', if there are any."""
    return min(profile.vram_usable_bytes or profile.memory_limit_bytes, profile.memory_limit_bytes) - used_bytes
