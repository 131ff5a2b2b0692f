"""Where a model fits, and why not elsewhere."""

from dataclasses import dataclass
from typing import Literal, get_args

import msgspec

from watchbill.base.text import did_you_mean
from watchbill.fleet.errors import UnknownModelError
from watchbill.fleet.models.progress import size_text
from watchbill.fleet.placement.memory import Shape
from watchbill.fleet.placement.picture import Node, Offer, Picture, fast_memory
from watchbill.fleet.placement.ranking import Place, ranked_places
from watchbill.fleet.placement.speed import Figure, generation_speed
from watchbill.fleet.profile import Profile
from watchbill.fleet.registry.catalogue import Entry, catalogue, find_entry

Verdict = Literal["fits", "tight", "evicts", "spills", "wont_fit", "blocked", "unknown"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""Best first. A model runs with any of the first four."""

_TIGHT_ABOVE = 0.8


class Placement(msgspec.Struct, frozen=True, kw_only=True):
    key_id: str
    node: str
    verdict: Verdict
    reason: str
    state: Literal["absent", "cold", "loading", "loaded"] = "absent"
    context: int | None = None
    slots: int | None = None
    weights_bytes: Figure | None = None
    kv_cache_bytes: Figure | None = None
    memory_bytes: Figure | None = None
    """Weights, KV cache and overhead."""
    free_bytes: int | None = None
    """What the node's other models leave."""
    tokens_per_second: Figure | None = None

    @property
    def can_run(self) -> bool:
        return VERDICTS.index(self.verdict) < VERDICTS.index("wont_fit")


class Plan(msgspec.Struct, frozen=True):
    model: str
    catalogue_id: str | None
    selected: str | None
    """The `key_id` of the node that would answer now, if one that has the model can run it."""
    placements: list[Placement]
    """One for each node, best first."""


@dataclass(frozen=True)
class _Subject:
    shape: Shape | None
    is_pulled: bool
    """On any node, so that the shape comes from the file itself."""
    entry: Entry | None
    context: int | None


def plan_model(name: str, picture: Picture, context: int | None = None) -> Plan:
    """For a model that is in the catalogue or on any node. Without `context`, at the window that each node serves."""
    return _plan(name, find_entry(name), picture, context)


def best_placement(entry: Entry, picture: Picture, context: int | None = None) -> Placement:
    """For whoever plans the whole catalogue, and so should read it only once."""
    return _plan(entry.variant.id, entry, picture, context).placements[0]


def _plan(name: str, entry: Entry | None, picture: Picture, context: int | None) -> Plan:
    places = ranked_places(picture.nodes, name)
    if not (places or entry):
        nearest = did_you_mean(name.lower(), list(catalogue()))
        advice = "`watchbill fleet list` shows what can be planned; pull any other model first."
        raise UnknownModelError(f"{name!r} is on no node, and not in the catalogue.", f"{nearest} {advice}".strip())
    pulled = next((offer.shape for _, offer in places if offer.shape), None)
    subject = _Subject(pulled or (_catalogue_shape(entry) if entry else None), pulled is not None, entry, context)
    having = [_place(subject, node, offer) for node, offer in _best_of_each_node(places)]
    taken = {placement.key_id for placement in having}
    others = [_place(subject, node, None) for node in picture.nodes if node.key_id not in taken]
    usable = [placement for placement in having if placement.can_run]
    rest = sorted((one for one in having + others if one not in usable), key=_merit)
    model = places[0].offer.model if places else entry.model_id if entry else name
    return Plan(model, entry.variant.id if entry else None, usable[0].key_id if usable else None, usable + rest)


def _merit(placement: Placement) -> tuple[int, float]:
    """A sort key: the best verdict, then the highest speed."""
    return VERDICTS.index(placement.verdict), -(placement.tokens_per_second or Figure(0, "estimated")).value


def _best_of_each_node(places: list[Place]) -> list[Place]:
    best: dict[str, Place] = {}
    for place in places:
        best.setdefault(place.node.key_id, place)
    return list(best.values())


def _catalogue_shape(entry: Entry) -> Shape:
    variant = entry.variant
    per_token = variant.kv_per_token.value if variant.kv_per_token else 0
    return Shape((variant.weights or variant.download).value, per_token, variant.context, variant.active_share)


def _place(subject: _Subject, node: Node, offer: Offer | None) -> Placement:
    shape = offer.shape if offer else subject.shape
    known = Placement(
        key_id=node.key_id,
        node=node.name,
        verdict="unknown",
        reason="",
        state=offer.state if offer else "absent",
        tokens_per_second=generation_speed(node, shape, offer),
    )
    if obstacle := _obstacle(subject, node, offer, shape):
        return msgspec.structs.replace(known, verdict=obstacle[0], reason=obstacle[1], tokens_per_second=None)
    if shape and node.profile:
        return _sized(known, subject, shape, node, offer)
    assert offer, "without an offer or a shape there is an obstacle"
    reason = f"The attached server {offer.server} has it." if offer.server else "It is built in."
    return msgspec.structs.replace(known, verdict="fits", reason=reason, context=offer.context_window)


def _obstacle(subject: _Subject, node: Node, offer: Offer | None, shape: Shape | None) -> tuple[Verdict, str] | None:
    """What rules a node out before its memory is looked at."""
    if not (node.answers and node.profile):
        return "unknown", node.error or "It has no peer port, so it offers no models."
    if offer and not offer.answers:
        return "unknown", f"The attached server {offer.server} does not answer."
    if not (shape or offer):
        return "unknown", "It does not have the model, and the size is not known."
    backends = subject.entry.variant.backends if subject.entry and not offer else ["cpu"]
    if not {"cpu", node.profile.backend} & set(backends):
        return "blocked", f"It needs {' or '.join(backends)}, and this node has {node.profile.backend}."
    longest = shape.trained_context if shape else offer and offer.context_window
    if longest and (subject.context or 0) > longest:
        return "blocked", f"The model's context ends at {longest:,} tokens."
    return None


def _sized(known: Placement, subject: _Subject, shape: Shape, node: Node, offer: Offer | None) -> Placement:
    assert node.profile
    window = subject.context or shape.window(node.context_limit)
    used = node.memory_used_bytes - (offer.memory_bytes if offer else 0)
    slots = shape.slots(window, node.parallel, fast_memory(node.profile, used))
    if offer and offer.slots and window == offer.context_window:
        slots = offer.slots
    memory = Figure(shape.memory(window * slots), "estimated")
    if offer and (peak := offer.experience.peak_memory.get(window * slots)):
        memory = Figure(peak, "measured")
    elif subject.entry and not shape.kv_bytes_per_token:
        memory = Figure(subject.entry.variant.working_set.value, "estimated")
    verdict, reason = _verdict(int(memory.value), used, node.profile)
    if window > node.context_limit and verdict != "wont_fit":
        reason += f" Raise its FLEET_CONTEXT from {node.context_limit}."
    return msgspec.structs.replace(
        known,
        verdict=verdict,
        reason=reason,
        context=window,
        slots=slots,
        weights_bytes=Figure(shape.weights_bytes, "measured" if subject.is_pulled else "estimated"),
        kv_cache_bytes=Figure(cache, "estimated") if (cache := shape.kv_bytes_per_token * window * slots) else None,
        memory_bytes=memory,
        free_bytes=node.profile.memory_limit_bytes - used,
        tokens_per_second=None if verdict == "wont_fit" else known.tokens_per_second,
    )


def _verdict(needed: int, used: int, profile: Profile) -> tuple[Verdict, str]:
    limit, needs = profile.memory_limit_bytes, f"It needs {size_text(needed)}"
    if needed > limit:
        return "wont_fit", f"{needs}, {size_text(needed - limit)} more than the {size_text(limit)} that models may use."
    if 0 < profile.vram_usable_bytes < needed:
        return "spills", f"{needs} and the cards hold {size_text(profile.vram_usable_bytes)}: the rest runs slowly."
    if needed > (free := fast_memory(profile, used)):
        return "evicts", f"{needs}, and loaded models hold {size_text(used)}: some would unload."
    return "tight" if needed > free * _TIGHT_ABOVE else "fits", f"{needs} of {size_text(free)} free."
