"""The routes that only tell: health, the picture, plans, and SpacePilot's `/api/`."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from watchbill import __version__
from watchbill.fleet.contract import CONTRACTS, Health
from watchbill.fleet.fleet import Fleet
from watchbill.fleet.gateway.wire import as_json, read_body
from watchbill.fleet.inventory import list_runtimes
from watchbill.fleet.placement.picture import Picture
from watchbill.fleet.placement.plan import plan_model
from watchbill.fleet.placement.recommend import recommend_models
from watchbill.fleet.registry.catalogue import catalogue
from watchbill.fleet.registry.corpus import read_measurements, read_systems, summarise

HEALTH_PATH = "/healthz"


class _PlanRequest(msgspec.Struct, forbid_unknown_fields=True):
    model: str
    context: Annotated[int, msgspec.Meta(gt=0, le=10**9)] | None = None


def report_routes(fleet: Fleet) -> list[Route]:
    async def tell(report: Callable[[Picture], object], request: Request) -> Response:
        await fleet.refresh()
        return as_json(await asyncio.to_thread(report, fleet.picture()))

    async def plan(request: Request) -> Response:
        asked = await read_body(request, _PlanRequest)
        return await tell(partial(plan_model, asked.model, context=asked.context), request)

    return [
        health_route(),
        Route("/v1/plan", plan, methods=["POST"]),
        *(Route(path, partial(tell, report)) for path, report in _REPORTS.items()),
    ]


def health_route() -> Route:
    async def health(request: Request) -> Response:
        return as_json(Health("ok", "watchbill", __version__, CONTRACTS))

    return Route(HEALTH_PATH, health)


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
        "verdicts": {entry.variant.id: plan_model(name, here).placements[0] for name, entry in catalogue().items()},
        "recommended": next((one.catalogue_id or one.model for one in recommend_models(here)), None),
        "installed": [offer.model for offer in here.nodes[0].offers if offer.shape],
    }


def _recommended(picture: Picture) -> object:
    return {"device": picture.nodes[0].profile, "recommendations": recommend_models(picture)}


def _engines(picture: Picture) -> object:
    """What could answer at once."""
    warm = ((node, offer) for node in picture.nodes if node.answers for offer in node.offers if offer.state != "cold")
    return {"engines": [{"key_id": node.key_id, **msgspec.structs.asdict(offer)} for node, offer in warm]}


_REPORTS: dict[str, Callable[[Picture], object]] = {
    "/v1/picture": lambda picture: picture,
    "/api/runtimes": lambda picture: {"runtimes": list_runtimes(picture.nodes[0])},
    "/api/compute/local-profile": lambda picture: picture.nodes[0].profile,
    "/api/compute/local-status": _status,
    "/local-status": _status,
    "/api/compute/compatibility": _compatibility,
    "/compatibility": _compatibility,
    "/api/compute/models/recommended": _recommended,
    "/api/engines": _engines,
    "/api/measurements": lambda _: {"measurements": read_measurements()},
    "/api/systems": lambda _: {"systems": read_systems()},
    "/api/summary": lambda _: {"summaries": summarise(read_measurements())},
}
