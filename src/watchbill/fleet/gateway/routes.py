"""The fleet's HTTP routes."""

from functools import partial
from typing import Annotated, Any

import aiohttp
import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from watchbill import __version__
from watchbill.base.errors import WatchbillError
from watchbill.base.http_guard import bearer_token, is_key
from watchbill.base.text import load_json
from watchbill.fleet.gateway.errors import ApiError, error_response
from watchbill.fleet.gateway.relay import Relay
from watchbill.fleet.models.store import find_pulled, pulled_models
from watchbill.fleet.runtimes.attached import AttachedServers
from watchbill.fleet.runtimes.engines import Engines
from watchbill.fleet.runtimes.upstream import VIA
from watchbill.fleet.settings import Settings

CONTRACTS = {"inference": [1]}


class _Message(msgspec.Struct):
    role: str


class _Tool(msgspec.Struct):
    type: str


class _Chat(msgspec.Struct):
    """What the gateway needs of a request. The rest is for the model's server to judge."""

    model: str
    messages: Annotated[list[_Message], msgspec.Meta(min_length=1)]
    tools: list[_Tool] | None = None


class Gateway:
    def __init__(self, settings: Settings, engines: Engines, http: aiohttp.ClientSession) -> None:
        self._settings = settings
        self._engines = engines
        self._http = http
        self._attached = AttachedServers(settings, http)

    def app(self) -> Starlette:
        routes = [
            Route("/healthz", self._health),
            Route("/v1/models", self._models),
            Route("/v1/models/{name:path}", self._model),
            Route("/v1/chat/completions", self._chat, methods=["POST"]),
        ]
        handled = (ApiError, WatchbillError, HTTPException, ClientDisconnect, Exception)
        return Starlette(routes=routes, exception_handlers=dict.fromkeys(handled, error_response))

    async def _health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok", "product": "watchbill", "version": __version__, "contracts": CONTRACTS})

    async def _models(self, request: Request) -> Response:
        self._authorise(request)
        return JSONResponse({"object": "list", "data": list((await self._cards(request)).values())})

    async def _model(self, request: Request) -> Response:
        self._authorise(request)
        name = request.path_params["name"]
        pulled = find_pulled(name)
        if card := (await self._cards(request)).get(pulled.id if pulled else name):
            return JSONResponse(card)
        raise _unknown_model(name)

    async def _chat(self, request: Request) -> Response:
        self._authorise(request)
        fields = _read_chat(await request.body())
        name = fields["model"]
        if model := find_pulled(name):
            return Relay(partial(self._engines.chat, model, fields))
        if not _from_a_fleet(request) and (upstream := await self._attached.find(name)):
            return Relay(partial(upstream.call, self._http, "/chat/completions", msgspec.json.encode(fields)))
        raise _unknown_model(name)

    async def _cards(self, request: Request) -> dict[str, dict[str, object]]:
        """Of two models with one name, the one that `_chat` would choose."""
        cards, loaded = {}, self._engines.loaded()
        for model in pulled_models():
            window = model.context_window(self._settings.context_limit)
            cards[model.id] = _card(model.id, "watchbill", window, model.pulled_at) | {"loaded": model.id in loaded}
        for server in [] if _from_a_fleet(request) else await self._attached.refreshed():
            for served in server.models:
                cards.setdefault(served.id, _card(served.id, server.name, served.context_window))
        return cards

    def _authorise(self, request: Request) -> None:
        key = self._settings.api_key
        if key and not is_key(bearer_token(request.headers), key):
            raise ApiError(401, "The fleet's key is missing or wrong. Send it as a bearer token.", "invalid_api_key")


def _read_chat(body: bytes) -> dict[str, Any]:
    """The request, without the lone surrogates that would make a model's server fail."""
    try:
        fields: dict[str, Any] = load_json(body)
        msgspec.convert(fields, _Chat)
    except ValueError as error:
        raise ApiError(400, f"This is not a chat request: {error}.") from error
    return fields


def _card(name: str, owner: str, context_window: int | None, created: int = 0) -> dict[str, object]:
    """The context window has vLLM's name, which clients already look for."""
    return {"id": name, "object": "model", "created": created, "owned_by": owner, "max_model_len": context_window}


def _from_a_fleet(request: Request) -> bool:
    return VIA in request.headers.get("via", "")


def _unknown_model(name: str) -> ApiError:
    advice = "Pull it with `watchbill fleet pull`, or choose one from /v1/models."
    return ApiError(404, f"The model {name[:200]!r} is not in this fleet. {advice}", "model_not_found", "model")
