"""OpenAI's routes, on which each bot is a model."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from watchbill.agents.attachments import keep_all
from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.compatible.completion import Completion
from watchbill.agents.compatible.request import CompletionRequest
from watchbill.agents.providers.model import Json, ModelError
from watchbill.agents.routes.access import Admitted, NoKeyError
from watchbill.agents.routes.wire import EventStream, reply, returns
from watchbill.agents.turns.request import TurnRequest
from watchbill.base.background import in_background
from watchbill.base.errors import WatchbillError
from watchbill.base.http_guard import bearer_token

_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "usage_limit_exceeded"}
_KEEPALIVE = b": keepalive\n\n"


def _problem(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": _CODES.get(status)}}


def _explained(error: WatchbillError | HTTPException | RequestValidationError) -> tuple[int, str]:
    if isinstance(error, RequestValidationError):
        problem = error.errors()[-1]
        place = [str(key) for key in problem["loc"][1:] if "[" not in str(key) and problem["type"] != "json_invalid"]
        return 400, f"{'.'.join(place) or 'The body, as application/json'}: {problem['msg']}."
    if isinstance(error, HTTPException):
        return 401 if isinstance(error, NoKeyError) else error.status_code, error.detail
    limited = isinstance(error, ModelError) and error.reason == "rate_limited"
    return 429 if limited else error.http_status, error.one_line


class _OpenAIRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def in_openais_shape(request: Request) -> Response:
            try:
                return await handle(request)
            except (WatchbillError, HTTPException, RequestValidationError) as error:
                status, message = _explained(error)
                response = reply(_problem(status, message), status)
                response.headers.update(getattr(error, "headers", None) or {})
                # The official clients would send it again unasked, and the bot's tools would run twice.
                response.headers["X-Should-Retry"] = "false"
                return response

        return in_openais_shape


router = APIRouter(prefix="/v1", tags=["openai"], route_class=_OpenAIRoute)


class ShownModel(msgspec.Struct):
    id: str
    name: str
    object: str = "model"
    created: int = 0
    owned_by: str = "watchbill"


class ModelList(msgspec.Struct):
    data: list[ShownModel]
    object: str = "list"


def _as_model(bot: Bot) -> ShownModel:
    return ShownModel(bot.id, bot.name or bot.id)


@router.get("/models", responses=returns(ModelList))
async def list_models(runtime: Admitted) -> Response:
    return reply(ModelList(list(map(_as_model, runtime.catalogue.all(Bot).values()))))


@router.get("/models/{bot_id}", responses=returns(ShownModel))
async def get_model(bot_id: str, runtime: Admitted) -> Response:
    return reply(_as_model(runtime.catalogue.get(Bot, bot_id)))


@router.post("/chat/completions", responses={200: {"content": {EventStream.media_type: {}}}})
async def complete(body: CompletionRequest, runtime: Admitted, request: Request) -> Response:
    """One turn of a bot, in the shape of OpenAI's chat completions. Hanging up stops it."""
    bot = runtime.catalogue.get(Bot, body.model)
    history = body.history(bot, bearer_token(request.headers))
    asked = history.messages[-1]
    turn_request = TurnRequest(asked.text, bot.id, model_params=body.params())
    if not asked.uploads:
        turn_request.validate()
    channel = await history.channel(runtime)
    turn_request.attachments = await keep_all(runtime, bot, channel.id, asked.uploads)
    completion = Completion(await runtime.send(turn_request, channel_id=channel.id), history)
    async with in_background(_stop_on_hang_up(request, completion)):
        if not body.stream:
            return reply(await completion.whole())
        batches = completion.chunks(with_usage=bool(body.stream_options and body.stream_options.include_usage))
        first = await anext(batches)  # A turn that fails before its first word is answered with a status.
    return EventStream(_events(completion, first, batches))


async def _stop_on_hang_up(request: Request, completion: Completion) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    await completion.stop()


async def _events(completion: Completion, first: list[Json], rest: AsyncIterator[list[Json]]) -> AsyncIterator[bytes]:
    try:
        yield _framed(first)
        async for batch in rest:
            yield _framed(batch)
        yield b"data: [DONE]\n\n"
    except WatchbillError as error:
        yield _framed([_problem(*_explained(error))])
    finally:
        await asyncio.shield(completion.stop())


def _framed(chunks: list[Json]) -> bytes:
    return b"".join([b"data: %b\n\n" % msgspec.json.encode(chunk) for chunk in chunks]) or _KEEPALIVE
