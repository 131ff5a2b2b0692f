"""The order in which the places that have a model are tried."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

from watchbill.base.errors import NotFoundError, UsageError
from watchbill.fleet.placement.picture import Node, Offer
from watchbill.fleet.placement.speed import generation_speed

_SHORTEST_PREFIX = 4


class Place(NamedTuple):
    node: Node
    offer: Offer


class _Named(Protocol):
    @property
    def key_id(self) -> str: ...
    @property
    def name(self) -> str: ...


N = TypeVar("N", bound=_Named)


def ranked_places(nodes: Iterable[Node], model: str, home: str | None = None) -> list[Place]:
    """Those that answer and have the memory; then the conversation's `home`; then the warm; then the soonest done.

    Ties keep the order of `nodes`, so this node wins them.
    """
    places = [Place(node, offer) for node in nodes for offer in node.offers if offer.answers_to(model)]
    if len(places) < 2:
        return places
    speeds = [generation_speed(node, offer.shape, offer) for node, offer in places]
    slowest = min((speed.value for speed in speeds if speed), default=1)

    def cost(index: int) -> tuple[bool, bool, bool, bool, float]:
        (node, offer), speed = places[index], speeds[index]
        wait = (offer.requests + 1) / (speed.value if speed else slowest)
        is_silent = not (node.answers and offer.answers)
        return is_silent, not _fits(node, offer), node.key_id != home, offer.state == "cold", wait

    return [places[index] for index in sorted(range(len(places)), key=cost)]


def _fits(node: Node, offer: Offer) -> bool:
    if not (offer.shape and node.profile):
        return True
    return offer.shape.memory(offer.context_window or 0) <= node.profile.memory_limit_bytes


def short_id(key_id: str) -> str:
    return key_id.rpartition(":")[2][:8]


def select_node(nodes: Sequence[N], selector: str) -> N:
    """By its name, its `key_id`, or the start of the digits of that."""
    digits = selector.rpartition(":")[2]
    found = [node for node in nodes if node.name == selector] or [
        node for node in nodes if len(digits) >= _SHORTEST_PREFIX and node.key_id.rpartition(":")[2].startswith(digits)
    ]
    if not found:
        raise NotFoundError(f"No node {selector[:200]!r} is in this fleet.", "`watchbill fleet nodes` lists them.")
    if len(found) > 1:
        ids = ", ".join(short_id(node.key_id) for node in found)
        raise UsageError(f"{len(found)} nodes answer to {selector!r}.", f"Name one by its id: {ids}.")
    return found[0]
