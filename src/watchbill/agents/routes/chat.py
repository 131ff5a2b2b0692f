"""Sending a message, and stopping a turn."""

from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote
from uuid import UUID

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from watchbill.agents import attachments
from watchbill.agents.attachments import MOST_ATTACHMENTS, Upload
from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.hider import HIDDEN
from watchbill.agents.routes.access import Admitted
from watchbill.agents.routes.wire import STREAMED, Body, EventStream, event_stream, reply
from watchbill.agents.runtime import Runtime
from watchbill.agents.turns.request import MAX_MESSAGE_CHARS, TurnRequest
from watchbill.agents.turns.turn import Turn
from watchbill.base.redaction import secret_kinds

router = APIRouter(tags=["chat"])


class Addressed(Body):
    channel_id: UUID | None = None
    client_id: str = Field("default", min_length=1, max_length=500)


class Image(Body):
    type: Literal["image"] = "image"
    content: str = Field(description="Base64.")
    mime_type: str = Field("image/jpeg", max_length=200)
    name: str | None = None


class File(Body):
    url: str | None = Field(None, max_length=2000)
    filename: str | None = None
    mime_type: str | None = Field(None, max_length=200)
    file_data: str | None = Field(None, description="Base64.")

    def upload(self) -> Upload:
        data = attachments.decoded(self.file_data, "A file") if self.file_data else b""
        return Upload(
            "file", self.filename or "file", self.mime_type or "application/octet-stream", data, self.url or ""
        )


class ChatBody(Addressed):
    message: str | None = ""
    bot_id: str = Field("default", max_length=200)
    session_id: UUID | None = None
    attachments: list[Image] | None = Field(None, max_length=MOST_ATTACHMENTS)
    file_metadata: list[File] | None = Field(None, max_length=MOST_ATTACHMENTS)
    audio_data: str | None = Field(None, description="Base64.")
    audio_format: str | None = Field(None, max_length=50)
    audio_native: bool | None = None
    model_override: str | None = Field(None, max_length=500)
    model_provider_id_override: str | None = Field(None, max_length=200)
    dispatch_type: str | None = Field(None, max_length=200)
    dispatch_config: dict[str, Any] | None = None
    passive: bool = False
    msg_metadata: dict[str, Any] | None = None

    def uploads(self) -> list[Upload]:
        images = [Upload.image(image.content, image.mime_type, image.name or "") for image in self.attachments or ()]
        audio = [Upload.audio(self.audio_data, self.audio_format or "m4a")] if self.audio_data else []
        return images + audio + [file.upload() for file in self.file_metadata or ()]


class Text(Body):
    message: str = Field(max_length=MAX_MESSAGE_CHARS)


@dataclass
class ChatReply:
    session_id: UUID
    response: str
    transcript: str
    client_actions: list[Any]


@dataclass
class Cancelled:
    cancelled: bool
    queued_tasks_cancelled: int


@dataclass
class SecretCheck:
    has_secrets: bool
    exact_matches: int
    pattern_matches: list[dict[Literal["type"], str]]


class ListedBot(BaseModel):
    id: str
    name: str
    model: str
    audio_input: Literal["native"] | None = None


@router.post("/chat", response_model=ChatReply)
async def chat(body: ChatBody, runtime: Admitted) -> Response:
    """Send a message, and wait for the answer. 502 if the model fails."""
    turn = await _send(runtime, body)
    text = (await turn.reply()).text
    return reply(ChatReply(turn.session_id, text, turn.heard, turn.client_actions))


@router.post("/chat/stream", response_class=EventStream, responses=STREAMED)
async def chat_stream(body: ChatBody, runtime: Admitted, request: Request) -> Response:
    """Send a message, and follow its turn. The turn goes on if the client leaves."""
    turn = await _send(runtime, body, runs_tools="authorization" in request.headers)  # Our pages do not.
    found = _check(runtime, body.message or "")
    patterns = found.pattern_matches or [{"type": "known_secret"}]
    return event_stream(turn, request, [{"type": "secret_warning", "patterns": patterns}] if found.has_secrets else [])


@router.post("/chat/cancel", response_model=Cancelled)
async def cancel(body: Addressed, runtime: Admitted) -> Response:
    """Stop the channel's turn, and those that wait behind it."""
    channel = await runtime.channels.find(channel_id=body.channel_id, client_id=body.client_id)
    stopped = await runtime.cancel(channel.id) if channel else []
    return reply(Cancelled("running" in stopped, stopped.count("queued")))


@router.post("/chat/check-secrets", response_model=SecretCheck)
async def check_secrets(body: Text, runtime: Admitted) -> Response:
    """Whether a message holds a secret that the server knows, or something that looks like one. Nothing is stored."""
    return reply(_check(runtime, body.message))


@router.get("/bots", response_model=list[ListedBot])
async def bots(runtime: Admitted) -> Response:
    listed = [
        {"id": bot.id, "name": bot.name or bot.id, "model": bot.model or runtime.settings.default_model}
        | ({"audio_input": "native"} if bot.audio_input == "native" else {})
        for bot in runtime.catalogue.all(Bot).values()
    ]
    return reply(listed)


@router.get("/api/v1/attachments/{attachment_id}/file", response_class=Response)
async def attachment(attachment_id: UUID, runtime: Admitted) -> Response:
    """An attachment's bytes, always as a download: it is whatever its sender made it."""
    stored = await attachments.load(runtime.database, attachment_id)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(stored.name, safe='')}"}
    return Response(stored.data, headers=headers, media_type="application/octet-stream")


def _check(runtime: Runtime, text: str) -> SecretCheck:
    known = runtime.catalogue.hide_secrets(text).count(HIDDEN) - text.count(HIDDEN)
    kinds = secret_kinds(text)
    return SecretCheck(bool(known or kinds), known, [{"type": kind} for kind in kinds])


async def _send(runtime: Runtime, body: ChatBody, *, runs_tools: bool = False) -> Turn:
    request = TurnRequest(
        body.message or "",
        body.bot_id,
        model=body.model_override or "",
        provider_id=body.model_provider_id_override or "",
        audio_native=body.audio_native,
        metadata=body.msg_metadata,
        passive=body.passive or (body.msg_metadata or {}).get("passive") is True,
        client_runs_tools=runs_tools,
        dispatch_type=body.dispatch_type or "",
        dispatch_config=body.dispatch_config,
    )
    if uploads := body.uploads():
        bot = runtime.catalogue.get(Bot, body.bot_id)
        channel = await runtime.channels.open(bot.id, channel_id=body.channel_id, client_id=body.client_id)
        request.attachments = await attachments.keep_all(runtime, bot, channel.id, uploads)
    return await runtime.send(request, channel_id=body.channel_id, client_id=body.client_id, session_id=body.session_id)
