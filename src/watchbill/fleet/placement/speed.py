"""How fast a node runs a model: as measured, or else as its memory's bandwidth allows."""

from typing import Literal

import msgspec

from watchbill.fleet.placement.memory import Shape
from watchbill.fleet.placement.picture import Node, Offer
from watchbill.fleet.profile import Profile

Source = Literal["measured", "estimated"]

# Rough guesses, which hold only until a node has run any model.
_BANDWIDTH = {"cpu": 40e9, "metal": 100e9, "cuda": 400e9}
_BANDWIDTH_OF_A_CORE = 8e9
_PROMPT_SPEEDUP = {"cpu": 4, "metal": 10, "cuda": 30}
_LOAD_BYTES_PER_SECOND = 500e6


class Figure(msgspec.Struct, frozen=True):
    value: int | float
    source: Source


def generation_speed(node: Node, shape: Shape | None, offer: Offer | None) -> Figure | None:
    """Tokens a second. Each token reads all the active weights once."""
    if offer and offer.experience.tokens_per_second:
        return Figure(offer.experience.tokens_per_second, "measured")
    if not (shape and node.profile):
        return None
    seen = [
        _active_bytes(other.shape) * other.experience.tokens_per_second
        for other in node.offers
        if other.shape and other.experience.tokens_per_second
    ]
    bandwidth = max(seen, default=_guessed_bandwidth(node.profile))
    if 0 < node.profile.vram_usable_bytes < shape.weights_bytes:
        bandwidth = min(bandwidth, _BANDWIDTH["cpu"] / (1 - node.profile.vram_usable_bytes / shape.weights_bytes))
    return Figure(bandwidth / _active_bytes(shape), "estimated")


def request_seconds(node: Node, offer: Offer, tokens_in: int, tokens_out: int) -> Figure | None:
    """Loading if need be, reading the prompt and writing the answer. Time in a queue is left out."""
    generation, seen = generation_speed(node, offer.shape, offer), offer.experience
    if not (generation and node.profile):
        return None
    prompt_speed = seen.prompt_tokens_per_second or generation.value * _PROMPT_SPEEDUP[node.profile.backend]
    seconds = tokens_in / prompt_speed + tokens_out / generation.value
    if offer.shape and offer.state != "loaded":
        seconds += seen.load_seconds or offer.shape.weights_bytes / _LOAD_BYTES_PER_SECOND
    return Figure(seconds, generation.source)


def _active_bytes(shape: Shape) -> float:
    return max(1, shape.weights_bytes * shape.active_share)


def _guessed_bandwidth(profile: Profile) -> float:
    if profile.backend == "cpu":
        return min(_BANDWIDTH["cpu"], profile.usable_cores * _BANDWIDTH_OF_A_CORE)
    return _BANDWIDTH[profile.backend]
