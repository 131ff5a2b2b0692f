"""Which text models are worth running on these machines."""

import msgspec

from watchbill.fleet.placement.picture import Picture
from watchbill.fleet.placement.plan import Placement, plan_model
from watchbill.fleet.registry.catalogue import catalogue

_BEARABLE_TOKENS_PER_SECOND = 5


class Recommendation(msgspec.Struct, frozen=True):
    model: str
    catalogue_id: str | None
    license: str | None
    download_bytes: int | None
    placement: Placement
    """The best that any node offers."""


def recommend_models(picture: Picture, context: int | None = None) -> list[Recommendation]:
    """Those of the catalogue and the pulled that can run: first the fast enough, and among those the largest."""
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
    return sorted((one for one in found if one.placement.can_run), key=_rank)


def _rank(recommendation: Recommendation) -> tuple[float, float]:
    """Size stands in for skill, until outcomes are known."""
    speed, weights = recommendation.placement.tokens_per_second, recommendation.placement.weights_bytes
    return -min(speed.value if speed else 0, _BEARABLE_TOKENS_PER_SECOND), -(weights.value if weights else 0)
