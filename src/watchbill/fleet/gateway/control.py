"""The routes that only the owner may call. The Unix socket's mode is their one check."""

from collections.abc import Callable
from functools import partial

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Send

from watchbill.fleet.client import TextRun, run_text
from watchbill.fleet.fleet import Fleet
from watchbill.fleet.gateway.relay import WhileWanted
from watchbill.fleet.gateway.wire import as_json, read_body
from watchbill.fleet.nodes.membership import invite_node, join_fleet, leave_fleet, remove_node
from watchbill.fleet.running import Endpoint


class _Join(msgspec.Struct, forbid_unknown_fields=True):
    invitation: str


class _Remove(msgspec.Struct, forbid_unknown_fields=True):
    node: str


class Control:
    def __init__(self, fleet: Fleet, endpoint: Endpoint) -> None:
        self._fleet = fleet
        self._endpoint = endpoint

    def routes(self) -> list[Route]:
        post: Callable[..., Route] = partial(Route, methods=["POST"])
        return [
            post("/v1/run", self._run),
            Route("/v1/fleet", self._nodes),
            post("/v1/fleet/invite", self._invite),
            post("/v1/fleet/join", self._join),
            post("/v1/fleet/remove", self._remove),
            post("/v1/fleet/leave", self._leave),
        ]

    async def _run(self, request: Request) -> Response:
        asked = await read_body(request, TextRun)

        async def answer(send: Send) -> None:
            await as_json(await run_text(asked, endpoint=self._endpoint))(request.scope, request.receive, send)

        return WhileWanted(answer)

    async def _nodes(self, request: Request) -> Response:
        await self._fleet.peers.refresh()
        return as_json({"fleet_id": self._fleet.peers.roster().fleet_id, "nodes": self._fleet.picture().nodes})

    async def _invite(self, request: Request) -> Response:
        return as_json({"invitation": invite_node()})

    async def _join(self, request: Request) -> Response:
        await join_fleet((await read_body(request, _Join)).invitation, self._fleet.local.settings.config)
        return await self._nodes(request)

    async def _remove(self, request: Request) -> Response:
        remove_node((await read_body(request, _Remove)).node)
        return await self._nodes(request)

    async def _leave(self, request: Request) -> Response:
        await leave_fleet()
        return await self._nodes(request)
