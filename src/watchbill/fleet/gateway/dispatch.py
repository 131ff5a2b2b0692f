"""Taking a request to the best place that has its model, and to the next if that one fails."""

import asyncio
import time
from collections import OrderedDict
from http import HTTPStatus
from itertools import takewhile
from typing import Literal

import msgspec

from watchbill.fleet.errors import BrokenAnswerError, FleetError, UnknownModelError
from watchbill.fleet.fleet import Fleet
from watchbill.fleet.gateway.events import Report
from watchbill.fleet.gateway.metering import metered
from watchbill.fleet.gateway.relay import Reply
from watchbill.fleet.models.source import parse_source
from watchbill.fleet.placement.picture import Node
from watchbill.fleet.placement.ranking import Place, ranked_places, select_node
from watchbill.fleet.registry.traffic import TrafficLog
from watchbill.fleet.runtimes.call import NODE_HEADER, PATHS, RUN_ID_HEADER, Call

Reach = Literal["fleet", "node", "pulled"]
"""How far a request may go. One from a peer stays on this node, and one from an attaching fleet on its engines."""

_TRY_ELSEWHERE = {
    HTTPStatus.NOT_FOUND,
    HTTPStatus.CONFLICT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
}
_MOST_CONVERSATIONS = 10_000


class Dispatcher:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self._log = TrafficLog()
        self._homes: OrderedDict[int, str] = OrderedDict()

    def nodes(self, reach: Reach, model: str | None = None) -> list[Node]:
        ours = self.fleet.local.node(model, only_pulled=reach == "pulled")
        return [ours, *(self.fleet.peers.nodes() if reach == "fleet" else [])]

    async def places(self, call: Call, reach: Reach, node: str | None = None) -> list[Place]:
        """Best first, and never none."""
        if not (found := self._known_places(call, reach, node)) and reach != "pulled":
            await asyncio.gather(self.fleet.local.attached.refresh(), self.fleet.peers.refresh())
            found = self._known_places(call, reach, node)
        if not found:
            raise unknown_model(call.model, f"on the node {node}" if node else "in this fleet")
        if able := [place for place in found if place.offer.kind in (None, call.kind)]:
            return able
        other = found[0].offer.kind or call.kind
        raise FleetError(f"{call.model} is for {other}.", f"Send its requests to /v1{PATHS[other]}.")

    async def answer(self, call: Call, places: list[Place], reply: Reply) -> None:
        """Generating has no side effects, so trying again is safe until the client has been sent something."""
        failures = []
        for place in places:
            try:
                await self._answer_at(place, call, reply)
                return await reply.end()
            except FleetError as error:
                if reply.started:
                    return await reply.end(error)
                if error.http_status not in _TRY_ELSEWHERE:
                    raise
                failures.append(error)
        raise failures[0]

    def _known_places(self, call: Call, reach: Reach, node: str | None) -> list[Place]:
        nodes = self.nodes(reach, call.model)
        nodes = [select_node(nodes, node)] if node else nodes
        home = self._homes.get(_conversation(call)) if len(nodes) > 1 and _is_under_way(call) else None
        if found := ranked_places(nodes, call.model, home):
            return found
        source = parse_source(call.model)
        return ranked_places(nodes, source.model_id, home) if source else []

    async def _answer_at(self, place: Place, call: Call, reply: Reply) -> None:
        node, offer = place
        started, report = time.monotonic(), Report()
        host = self.fleet.local if node.key_id == self.fleet.local.profile.key_id else self.fleet.peers[node.key_id]

        def record(status: Literal["ok", "failed", "cancelled"]) -> None:
            self._log.append(metered(place, call.run_id, report, time.monotonic() - started, status))

        try:
            async with host.open(offer, call) as upstream:
                report = await reply.relay(upstream, {RUN_ID_HEADER: call.run_id, NODE_HEADER: node.key_id})
        except asyncio.CancelledError:
            record("cancelled")
            raise
        except FleetError as error:
            if reply.started or isinstance(error, BrokenAnswerError):
                record("failed")
            raise
        record("ok")
        self._remember(call, node)

    def _remember(self, call: Call, node: Node) -> None:
        conversation = _conversation(call)
        self._homes[conversation] = node.key_id
        self._homes.move_to_end(conversation)
        if len(self._homes) > _MOST_CONVERSATIONS:
            self._homes.popitem(last=False)


def unknown_model(name: str, where: str = "in this fleet") -> UnknownModelError:
    advice = "Pull it with `watchbill fleet pull`, or choose one from /v1/models."
    return UnknownModelError(f"The model {name[:200]!r} is not {where}.", advice)


def _conversation(call: Call) -> int:
    """A conversation is known by its opening, unless the client names it. Its node has its prompt cached."""
    opening = list(takewhile(lambda message: message["role"] != "assistant", _messages(call)))
    return hash(msgspec.json.encode([call.model, call.fields.get("prompt_cache_key") or opening]))


def _is_under_way(call: Call) -> bool:
    return "prompt_cache_key" in call.fields or any(message["role"] == "assistant" for message in _messages(call))


def _messages(call: Call) -> list[dict[str, object]]:
    return call.fields["messages"] if call.kind == "text" else []
