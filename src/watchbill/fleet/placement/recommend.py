"""Which text models are worth running on these machines."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import msgspec

from watchbill.fleet.placement.picture import Picture
from watchbill.fleet.placement.plan import Placement, best_placement, plan_model
from watchbill.fleet.registry.catalogue import catalogue
from watchbill.fleet.registry.outcomes import Outcomes, added_up, read_outcomes

_BEARABLE_TOKENS_PER_SECOND = 5


class Recommendation(msgspec.Struct, frozen=True):
    model: str
    catalogue_id: str | None
    license: str | None
    download_bytes: int | None
    placement: Placement
    """The best that any node offers."""
    outcomes: Outcomes | None = None
    """What the outcome tables have of this model on that node's class of hardware."""


def recommend_models(
    picture: Picture, context: int | None = None, task_class: str | None = None
) -> list[Recommendation]:
    """Those of the catalogue and the pulled that can run, best first. Without `task_class`, every class counts."""
    rows = defaultdict(list)
    for row in read_outcomes():
        if row.is_local and task_class in (None, row.task_class):
            rows[row.model.lower()].append(row)
    able = (one for one in _candidates(picture, context) if one.placement.can_run)
    return sorted((_with_outcomes(one, picture, rows) for one in able), key=_rank)


def _candidates(picture: Picture, context: int | None) -> Iterator[Recommendation]:
    for entry in catalogue().values():
        if entry.kind == "text":
            variant, placement = entry.variant, best_placement(entry, picture, context)
            yield Recommendation(entry.model_id, variant.id, entry.license.id, variant.download.value, placement)
    offers = (offer for node in picture.nodes for offer in node.offers)
    for model in sorted({offer.model for offer in offers if offer.kind == "text" and not offer.catalogue_id}):
        yield Recommendation(model, None, None, None, plan_model(model, picture, context).placements[0])


def _with_outcomes(one: Recommendation, picture: Picture, rows: Mapping[str, list[Outcomes]]) -> Recommendation:
    node = next(node for node in picture.nodes if node.key_id == one.placement.key_id)
    subject = one.catalogue_id or one.model
    systems = {offer.system_id for offer in node.offers if offer.subject == subject}
    systems |= {node.profile.system_id} if node.profile else set()
    own = (row for name in {subject.lower(), one.model.lower()} for row in rows.get(name, []) if row.system in systems)
    return msgspec.structs.replace(one, outcomes=next(iter(added_up(own, lambda row: ())), None))


def _rank(recommendation: Recommendation) -> tuple[float, ...]:
    """First those with a verified outcome, by its cost; last those that surely fail more often than not.

    For the rest, size stands in for skill, among those that are fast enough.
    """
    speed, weights = recommendation.placement.tokens_per_second, recommendation.placement.weights_bytes
    by_size = -min(speed.value if speed else 0, _BEARABLE_TOKENS_PER_SECOND), -(weights.value if weights else 0)
    if not (known := recommendation.outcomes):
        return False, math.inf, 0, *by_size
    return known.interval[1] < 0.5, known.cautious_cost(), -known.interval[0], *by_size
