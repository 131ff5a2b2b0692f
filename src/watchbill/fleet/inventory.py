"""Every model that the fleet has or could pull, and the runtimes."""

from typing import Literal

import msgspec

from watchbill.fleet.placement.picture import Node, Offer, Picture
from watchbill.fleet.placement.plan import best_placement
from watchbill.fleet.registry.catalogue import Runtime, catalogue, runtimes


class ListedModel(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    state: Literal["loaded", "pulled", "attached", "built-in", "available"]
    kind: str | None
    catalogue_id: str | None = None
    node: str | None = None
    """The name of the other node that has it."""
    server: str | None = None
    size_bytes: int | None = None
    """On disk once pulled, and before that the download's."""
    size_source: str | None = None
    size_note: str | None = None
    context_window: int | None = None
    fits: bool | None = None
    """Whether a model that is yet to be pulled would run on any node."""


def list_models(picture: Picture) -> list[ListedModel]:
    """What each node has, then the rest of the catalogue."""
    here = picture.nodes[0]
    served = [
        _served(offer, None if node is here else node.name)
        for node in picture.nodes
        for offer in node.offers
        if node is here or offer.shape or offer.server
    ]
    taken = {model.catalogue_id for model in served}
    return served + [
        ListedModel(
            id=entry.model_id,
            state="available",
            kind=entry.kind,
            catalogue_id=entry.variant.id,
            size_bytes=entry.variant.download.value,
            size_source=entry.variant.download.source,
            size_note=entry.variant.download.note,
            fits=best_placement(entry, picture).can_run,
        )
        for entry in catalogue().values()
        if entry.variant.id not in taken
    ]


def list_runtimes(node: Node) -> list[dict[str, object]]:
    """Each runtime of the registry, with the models that it serves on this node."""

    def described(runtime: Runtime) -> dict[str, object]:
        models = [offer.model for offer in node.offers if offer.runtime == runtime.id]
        return msgspec.structs.asdict(runtime) | {"models": models, "usable_here": bool(models) or runtime.built_in}

    return list(map(described, runtimes()))


def _served(offer: Offer, node: str | None) -> ListedModel:
    listed = ListedModel(
        id=offer.model,
        state="attached" if offer.server else "built-in",
        kind=offer.kind,
        catalogue_id=offer.catalogue_id,
        node=node,
        server=offer.server,
        context_window=offer.context_window,
    )
    if offer.shape:
        state = "pulled" if offer.state == "cold" else "loaded"
        return msgspec.structs.replace(
            listed, state=state, size_bytes=offer.shape.weights_bytes, size_source="measured"
        )
    return listed
