"""OpenAI's routes."""

import uuid
from functools import partial
from typing import Annotated, Any

import msgspec
from starlette.requests import Request
from starlette.types import Send

from watchbill.fleet.contract import Estimate
from watchbill.fleet.errors import FleetError
from watchbill.fleet.gateway.dispatch import Dispatcher, Reach, unknown_model
from watchbill.fleet.gateway.openapi import Operation
from watchbill.fleet.gateway.relay import Reply, WhileWanted
from watchbill.fleet.gateway.wire import checked, read_body
from watchbill.fleet.placement.picture import Kind, Offer
from watchbill.fleet.placement.ranking import Place
from watchbill.fleet.placement.speed import request_seconds
from watchbill.fleet.runtimes.call import PATHS, RUN_ID_HEADER, Call, RunId
from watchbill.fleet.runtimes.upstream import VIA

_EXTENSIONS = ("x_watchbill", "x_spacepilot")
"""SpacePilot's clients ask for a dry run under its name, and must not get a real one."""
_USUAL_ANSWER_TOKENS = 512

_Count = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


class _Options(msgspec.Struct, forbid_unknown_fields=True):
    dry_run: bool = False
    node: str | None = None


class _StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class _Message(msgspec.Struct):
    role: str


class _Tool(msgspec.Struct):
    type: str


class _Asked(msgspec.Struct, kw_only=True):
    """What the gateway needs of a request. The rest is for the model's server to judge."""

    model: str
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: _Count | None = None
    max_tokens: _Count | None = None
    max_completion_tokens: _Count | None = None
    x_watchbill: _Options | None = None
    x_spacepilot: _Options | None = None


class _Chat(_Asked, kw_only=True):
    messages: Annotated[list[_Message], msgspec.Meta(min_length=1)]
    tools: list[_Tool] | None = None


class _Embedding(_Asked, kw_only=True):
    input: str | list[Any]


_SHAPES: dict[Kind, type[_Asked]] = {"text": _Chat, "embedding": _Embedding}


class Inference:
    def __init__(self, dispatcher: Dispatcher, reach: Reach) -> None:
        self._dispatcher = dispatcher
        self._widest = reach

    def routes(self) -> list[Operation]:
        return [
            *(Operation(f"POST /v1{PATHS[kind]}", partial(self._work, kind), takes=_SHAPES[kind]) for kind in PATHS),
            Operation("GET /v1/models", self._models),
            Operation("GET /v1/models/{name:path}", self._model),
        ]

    async def _work(self, kind: Kind, request: Request) -> object:
        fields: dict[str, Any] = await read_body(request, dict)
        asked = checked(fields, _SHAPES[kind])
        given = [name for name in _EXTENSIONS if fields.pop(name, None) is not None] or _EXTENSIONS
        ours, theirs = asked.x_watchbill or _Options(), asked.x_spacepilot or _Options()
        options = _Options(ours.dry_run or theirs.dry_run, ours.node or theirs.node)
        streams = kind == "text" and bool(asked.stream)
        if streams:  # The log needs the usage, whether or not the client does.
            fields["stream_options"] = (fields.get("stream_options") or {}) | {"include_usage": True}
        call = Call(kind, fields, _run_id(request))
        places = await self._dispatcher.places(call, self._reach(request), options.node)
        if options.dry_run:
            estimate = await self._estimate(call, asked, self._reach(request), options.node)
            return {"object": "chat.completion.dry_run", given[0]: {"estimate": estimate}}
        wants_usage = bool(asked.stream_options and asked.stream_options.include_usage)

        async def answer(send: Send) -> None:
            reply = Reply(send, streams=streams, wants_usage=wants_usage, choices=asked.n or 1)
            await self._dispatcher.answer(call, places, reply)

        return WhileWanted(answer)

    async def _estimate(self, call: Call, asked: _Asked, reach: Reach, selector: str | None) -> Estimate:
        await self._dispatcher.fleet.local.recall()
        (node, offer), *_ = await self._dispatcher.places(call, reach, selector)
        tokens_in = call.estimated_tokens()
        tokens_out = asked.max_completion_tokens or asked.max_tokens or _USUAL_ANSWER_TOKENS
        tokens_out = tokens_out if call.kind == "text" else 0
        known = offer.model, node.key_id, node.name, offer.system_id, tokens_in, tokens_out
        if seconds := request_seconds(node, offer, tokens_in, tokens_out):
            return Estimate(*known, seconds.value, node.cost_usd(seconds.value), seconds.source)
        return Estimate(*known, None, None, None)

    async def _models(self, request: Request) -> object:
        return {"object": "list", "data": [_card(places) for places in await self._served(request)]}

    async def _model(self, request: Request) -> object:
        name = request.path_params["name"]
        for places in await self._served(request):
            if places[0].offer.answers_to(name):
                return _card(places)
        raise unknown_model(name)

    async def _served(self, request: Request) -> list[list[Place]]:
        """The places of each model, on the nodes that answer."""
        if (reach := self._reach(request)) != "pulled":
            await self._dispatcher.fleet.refresh()
        by_model: dict[str, list[Place]] = {}
        for node in self._dispatcher.nodes(reach):
            for offer in node.offers if node.answers else []:
                by_model.setdefault(offer.model, []).append(Place(node, offer))
        return sorted(by_model.values(), key=lambda places: places[0].offer.kind == "embedding")

    def _reach(self, request: Request) -> Reach:
        return "pulled" if self._widest == "fleet" and VIA in request.headers.get("via", "") else self._widest


def _run_id(request: Request) -> str:
    try:
        run_id: str = msgspec.convert(request.headers.get(RUN_ID_HEADER) or uuid.uuid4().hex, RunId)
    except ValueError:
        raise FleetError(f"{RUN_ID_HEADER} must be 1 to 128 ASCII letters, digits or punctuation marks.") from None
    return run_id


def _card(places: list[Place]) -> dict[str, object]:
    """The context window has vLLM's name, which clients already look for. It is the smallest that may apply."""
    offers: list[Offer] = [offer for _, offer in places]
    return {
        "id": offers[0].model,
        "object": "model",
        "created": 0,
        "owned_by": offers[0].server or "watchbill",
        "max_model_len": min(filter(None, (offer.context_window for offer in offers)), default=None),
        "kind": offers[0].kind,
        "loaded": any(offer.state == "loaded" for offer in offers),
        "nodes": list(dict.fromkeys(node.key_id for node, _ in places)),
    }
