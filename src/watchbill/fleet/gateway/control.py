"""The routes that only the owner may call. The Unix socket's mode is their one check."""

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from watchbill.fleet.client import TextResult, TextRun, run_text
from watchbill.fleet.fleet import Fleet
from watchbill.fleet.gateway.openapi import Operation, as_json
from watchbill.fleet.gateway.relay import WhileWanted
from watchbill.fleet.gateway.wire import read_body
from watchbill.fleet.nodes.membership import invite_node, join_fleet, leave_fleet, remove_node
from watchbill.fleet.placement.picture import Node
from watchbill.fleet.running import Endpoint


class _Invitation(msgspec.Struct, forbid_unknown_fields=True):
    invitation: str


class _Remove(msgspec.Struct, forbid_unknown_fields=True):
    node: str


class _Members(msgspec.Struct):
    fleet_id: str
    nodes: list[Node]


class Control:
    def __init__(self, fleet: Fleet, endpoint: Endpoint) -> None:
        self._fleet = fleet
        self._endpoint = endpoint

    def routes(self) -> list[Operation]:
        return [
            Operation("POST /v1/run", self._run, TextResult, TextRun),
            Operation("GET /v1/fleet", self._nodes, _Members),
            Operation("POST /v1/fleet/invite", self._invite, _Invitation),
            Operation("POST /v1/fleet/join", self._join, _Members, _Invitation),
            Operation("POST /v1/fleet/remove", self._remove, _Members, _Remove),
            Operation("POST /v1/fleet/leave", self._leave, _Members),
        ]

    async def _run(self, request: Request) -> Response:
        asked = await read_body(request, TextRun)

        async def answer(send: Send) -> None:
            await as_json(await run_text(asked, endpoint=self._endpoint))(request.scope, request.receive, send)

        return WhileWanted(answer)

    async def _nodes(self, request: Request) -> _Members:
        await self._fleet.peers.refresh()
        return _Members(self._fleet.peers.roster().fleet_id, self._fleet.picture().nodes)

    async def _invite(self, request: Request) -> _Invitation:
        return _Invitation(invite_node())

    async def _join(self, request: Request) -> _Members:
        await join_fleet((await read_body(request, _Invitation)).invitation, self._fleet.local.settings.config)
        return await self._nodes(request)

    async def _remove(self, request: Request) -> _Members:
        await remove_node((await read_body(request, _Remove)).node)
        return await self._nodes(request)

    async def _leave(self, request: Request) -> _Members:
        await leave_fleet()
        return await self._nodes(request)
