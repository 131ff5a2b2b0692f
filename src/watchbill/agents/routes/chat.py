"""Sending a message, and stopping a turn."""

from typing import Any
from uuid import UUID

from fastapi import APIRouter, Request, Response
from pydantic import Field

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.routes.access import Admitted
from watchbill.agents.routes.wire import Body, event_stream, reply
from watchbill.agents.runtime import Runtime
from watchbill.agents.turns.request import TurnRequest
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import UsageError

router = APIRouter(tags=["chat"])


class Addressed(Body):
    channel_id: UUID | None = None
    client_id: str = Field("default", min_length=1, max_length=500)


class ChatBody(Addressed):
    message: str = ""
    bot_id: str = "default"
    session_id: UUID | None = None
    model_override: str | None = None
    model_provider_id_override: str | None = None
    passive: bool = False
    msg_metadata: dict[str, Any] | None = None
    attachments: list[Any] | None = None
    audio_data: str | None = None


@router.post("/chat")
async def chat(body: ChatBody, runtime: Admitted) -> Response:
    turn = await _send(runtime, body)
    text = (await turn.reply()).text
    return reply({"session_id": turn.session_id, "response": text, "transcript": "", "client_actions": []})


@router.post("/chat/stream")
async def chat_stream(body: ChatBody, runtime: Admitted, request: Request) -> Response:
    return event_stream(await _send(runtime, body), request)


@router.post("/chat/cancel")
async def cancel(body: Addressed, runtime: Admitted) -> Response:
    channel = await runtime.channels.find(channel_id=body.channel_id, client_id=body.client_id)
    stopped = await runtime.cancel(channel.id) if channel else []
    return reply({"cancelled": "running" in stopped, "queued_tasks_cancelled": stopped.count("queued")})


@router.get("/bots")
async def bots(runtime: Admitted) -> Response:
    return reply(
        [{"id": bot.id, "name": bot.name or bot.id, "model": bot.model} for bot in runtime.catalogue.all(Bot).values()]
    )


async def _send(runtime: Runtime, body: ChatBody) -> Turn:
    if body.attachments or body.audio_data:
        raise UsageError("Attachments and audio are not supported.", "Send text.")
    request = TurnRequest(
        body.message,
        body.bot_id,
        model=body.model_override or "",
        provider_id=body.model_provider_id_override or "",
        metadata=body.msg_metadata,
        passive=body.passive,
    )
    return await runtime.send(request, channel_id=body.channel_id, client_id=body.client_id, session_id=body.session_id)
