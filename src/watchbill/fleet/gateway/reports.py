"""The routes that only tell: health, the picture, plans, and SpacePilot's `/api/`."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec
from starlette.requests import Request

from watchbill import __version__
from watchbill.fleet.contract import CONTRACTS, Health
from watchbill.fleet.fleet import Fleet
from watchbill.fleet.gateway.openapi import Operation
from watchbill.fleet.gateway.wire import read_body
from watchbill.fleet.inventory import list_runtimes
from watchbill.fleet.placement.picture import Picture
from watchbill.fleet.placement.plan import Plan, best_placement, plan_model
from watchbill.fleet.placement.recommend import recommend_models
from watchbill.fleet.registry.catalogue import catalogue
from watchbill.fleet.registry.corpus import read_measurements, read_systems, summarise

HEALTH_PATH = "/healthz"


class _PlanRequest(msgspec.Struct, forbid_unknown_fields=True):
    model: Annotated[str, msgspec.Meta(max_length=500)]
    context: Annotated[int, msgspec.Meta(gt=0, le=10**9)] | None = None


def report_routes(fleet: Fleet) -> list[Operation]:
    async def health(request: Request) -> Health:
        return Health("ok", "watchbill", __version__, CONTRACTS)

    async def tell(report: Callable[[Picture], object], request: Request) -> object:
        await fleet.refresh()
        return await asyncio.to_thread(report, fleet.picture())

    async def read(report: Callable[[], object], request: Request) -> object:
        return await asyncio.to_thread(report)

    async def plan(request: Request) -> object:
        asked = await read_body(request, _PlanRequest)
        return await tell(partial(plan_model, asked.model, context=asked.context), request)

    return [
        Operation(f"GET {HEALTH_PATH}", health, Health),
        Operation("GET /v1/picture", partial(tell, lambda picture: picture), Picture),
        Operation("POST /v1/plan", plan, Plan, _PlanRequest),
        *(Operation(f"GET {path}", partial(tell, report)) for path, report in _OF_THE_PICTURE.items()),
        *(Operation(f"GET {path}", partial(read, report)) for path, report in _OF_THE_CORPUS.items()),
    ]


def _status(picture: Picture) -> object:
    node = picture.nodes[0]
    pulled = [offer for offer in node.offers if offer.shape]
    return {
        "status": "online",
        "state": node.state,
        "backend": node.profile and node.profile.backend,
        "memory_used_bytes": node.memory_used_bytes,
        "cached_weight_model_ids": [offer.model for offer in pulled],
        "loaded_models": [offer.model for offer in pulled if offer.state == "loaded"],
    }


def _compatibility(picture: Picture) -> object:
    here = msgspec.structs.replace(picture, nodes=picture.nodes[:1])
    return {
        "device": here.nodes[0].profile,
        "verdicts": {entry.variant.id: best_placement(entry, here) for entry in catalogue().values()},
        "recommended": next((one.catalogue_id or one.model for one in recommend_models(here)), None),
        "installed": [offer.model for offer in here.nodes[0].offers if offer.shape],
    }


def _recommended(picture: Picture) -> object:
    return {"device": picture.nodes[0].profile, "recommendations": recommend_models(picture)}


def _engines(picture: Picture) -> object:
    """What could answer at once."""
    warm = ((node, offer) for node in picture.nodes if node.answers for offer in node.offers if offer.state != "cold")
    return {"engines": [{"key_id": node.key_id, **msgspec.structs.asdict(offer)} for node, offer in warm]}


_OF_THE_PICTURE: dict[str, Callable[[Picture], object]] = {
    "/api/runtimes": lambda picture: {"runtimes": list_runtimes(picture.nodes[0])},
    "/api/compute/local-profile": lambda picture: picture.nodes[0].profile,
    "/api/compute/local-status": _status,
    "/local-status": _status,
    "/api/compute/compatibility": _compatibility,
    "/compatibility": _compatibility,
    "/api/compute/models/recommended": _recommended,
    "/api/engines": _engines,
}
_OF_THE_CORPUS: dict[str, Callable[[], object]] = {
    "/api/measurements": lambda: {"measurements": read_measurements()},
    "/api/systems": lambda: {"systems": read_systems()},
    "/api/summary": lambda: {"summaries": summarise(read_measurements())},
}
