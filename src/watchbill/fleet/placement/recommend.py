"""Which text models are worth running on these machines."""

import math

import msgspec

from watchbill.fleet.placement.picture import Picture
from watchbill.fleet.placement.plan import Placement, plan_model
from watchbill.fleet.registry.catalogue import catalogue, subject_of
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
    entries = [entry for entry in catalogue().values() if entry.kind == "text"]
    found = [
        Recommendation(
            entry.model_id,
            entry.variant.id,
            entry.license.id,
            entry.variant.download.value,
            plan_model(entry.variant.id, picture, context).placements[0],
        )
        for entry in entries
    ]
    offers = (offer for node in picture.nodes for offer in node.offers)
    for model in sorted({offer.model for offer in offers if offer.kind == "text" and not offer.catalogue_id}):
        found.append(Recommendation(model, None, None, None, plan_model(model, picture, context).placements[0]))
    rows = [row for row in read_outcomes() if row.is_local and task_class in (None, row.task_class)]
    return sorted((_with_outcomes(one, picture, rows) for one in found if one.placement.can_run), key=_rank)


def _with_outcomes(one: Recommendation, picture: Picture, rows: list[Outcomes]) -> Recommendation:
    node = next(node for node in picture.nodes if node.key_id == one.placement.key_id)
    subject = one.catalogue_id or one.model
    systems = {offer.system_id for offer in node.offers if offer.subject == subject}
    systems |= {node.profile.system_id} if node.profile else set()
    own = (row for row in rows if subject_of(row.model) == subject and row.system in systems)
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
