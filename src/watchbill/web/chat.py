"""The page to chat on. A playing turn reaches it as rendered HTML, so Markdown has one renderer."""

import asyncio
import base64
import textwrap
from collections.abc import AsyncIterator
from typing import Annotated, Any
from uuid import UUID

import msgspec
from fastapi import Depends, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.datastructures import UploadFile

from watchbill import loop
from watchbill.agents import Bot, Channel, Runtime, Skill, Turn, TurnRequest, Upload, attachments
from watchbill.base.errors import UsageError
from watchbill.base.text import storable
from watchbill.web.conversation import Tail, exchanges
from watchbill.web.rendering import HEADERS, page, render
from watchbill.web.routing import Running, Typed, pages

router = pages()

_PAGE_LENGTH = 100
_FRAME_SECONDS = 0.08
_KEEPALIVE_SECONDS = 15
_SHOWN_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


async def _channel(channel_id: UUID, runtime: Running) -> Channel:
    return await runtime.channels.get(channel_id)


Found = Annotated[Any, Depends(_channel)]


async def channel_page(request: Request, template: str, channel: Channel | None, **values: Any) -> Response:
    """Any page that has the list of channels beside it."""
    runtime: Runtime = request.app.state.runtime
    return page(request, f"chat/{template}.html", channel=channel, channels=await runtime.channels.recent(), **values)


@router.get("/")
@router.get("/channels/{channel_id}")
async def chat(
    request: Request,
    runtime: Running,
    channel_id: UUID | None = None,
    before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    session: UUID | None = None,
    bot: str = "default",
) -> Response:
    channel = await runtime.channels.get(channel_id) if channel_id else None
    return await channel_page(
        request,
        "chat",
        channel,
        bots=runtime.catalogue.all(Bot).values(),
        bot_id=channel.bot_id if channel else bot,
        has_provider=bool(runtime.providers.enabled()),
        is_past=bool(before or session),
        **await _log(runtime, channel, session, before) if channel else {"exchanges": [], "playing": None},
    )


async def _log(
    runtime: Runtime, channel: Channel, session_id: UUID | None = None, before: int | None = None
) -> dict[str, Any]:
    playing = runtime.playing(channel.id)  # Asked first, so that a turn which ends meanwhile is still followed.
    session_id = session_id or channel.active_session_id
    entries = await runtime.channels.history(session_id, limit=_PAGE_LENGTH, before=before)
    pending = await runtime.approvals.recent(status="pending")
    return {
        "exchanges": exchanges(entries),
        "playing": playing,
        "earlier": entries[0].seq if entries and entries[0].seq > 1 else None,
        "approvals": [approval for approval in pending if approval.channel_id == channel.id],
        "verdicts": await asyncio.to_thread(loop.turn_verdicts, session_id, entries),
    }


@router.post("/messages")
async def send(request: Request, runtime: Running, typed: Typed) -> Response:
    """Begin a turn, in a new channel if none is named, and follow it."""
    files = [file for file in (await request.form()).getlist("files") if isinstance(file, UploadFile)]
    uploads = [await _upload(file) for file in files]
    asked = TurnRequest(typed.get("message", ""), typed.get("bot", "default"))
    bot = runtime.catalogue.get(Bot, asked.bot_id)
    if len(uploads) > attachments.MOST_ATTACHMENTS:
        raise UsageError(f"A message takes at most {attachments.MOST_ATTACHMENTS} attachments.", "Remove some.")
    if not uploads:
        asked.validate()
    channel = await _channel_for(runtime, typed.get("channel"), asked, uploads)
    asked.attachments = await attachments.keep_all(runtime, bot, channel.id, uploads)
    return _following(request, channel, await runtime.send(asked, channel_id=channel.id))


async def _channel_for(runtime: Runtime, named: str | None, asked: TurnRequest, uploads: list[Upload]) -> Channel:
    if named:
        try:
            return await runtime.channels.get(UUID(named))
        except ValueError:
            raise UsageError(f"{named!r} is not a channel's id.") from None
    words = runtime.catalogue.hide_secrets(asked.text).strip() or uploads[0].name
    return await runtime.channels.open(asked.bot_id, name=textwrap.wrap(words[:200], 60)[0])


async def _upload(file: UploadFile) -> Upload:
    data, name, kind = await file.read(), storable(file.filename or "file"), storable(file.content_type or "")
    if kind in _SHOWN_IMAGES:
        return Upload.image(base64.b64encode(data).decode(), kind, name)
    if kind.startswith("audio/"):
        return Upload.audio(base64.b64encode(data).decode(), name.rpartition(".")[2])
    return Upload("file", name, kind or "application/octet-stream", data)


@router.get("/channels/{channel_id}/turn")
async def follow(request: Request, channel: Found, runtime: Running) -> Response:
    turn = runtime.playing(channel.id)
    return _following(request, channel, turn) if turn else Response(status_code=204)


def _following(request: Request, channel: Channel, turn: Turn) -> Response:
    headers = HEADERS | {"X-Channel": str(channel.id), "X-Accel-Buffering": "no"}
    return StreamingResponse(_frames(request, channel, turn), headers=headers, media_type="application/x-ndjson")


async def _frames(request: Request, channel: Channel, turn: Turn) -> AsyncIterator[bytes]:
    """Each has the `tail`, and the `log` if that may have changed."""
    tail = Tail()
    async for events in turn.events(silence=_KEEPALIVE_SECONDS):
        frame = {}
        if tail.hear(events):
            frame["log"] = render(request, "chat/log.html", **await _log(turn.runtime, channel))
        frame["tail"] = render(request, "chat/tail.html", tail=tail, finished=turn.finished)
        yield msgspec.json.encode(frame) + b"\n"
        if not turn.finished:
            await asyncio.sleep(_FRAME_SECONDS)


@router.get("/mentions")
async def mentions(runtime: Running, bot: str) -> Response:
    """What may follow an `@` in a message to this bot."""
    catalogue = runtime.catalogue
    skills = [(f"skill:{skill.id}", skill.description or skill.title) for skill in catalogue.all(Skill).values()]
    tools = [(f"tool:{name}", "tool") for name in catalogue.get(Bot, bot).local_tools]
    others = [(f"bot:{other.id}", other.name) for other in catalogue.all(Bot).values() if other.id != bot]
    return JSONResponse(tools + others + skills, headers=HEADERS)


@router.get("/attachments/{attachment_id}")
async def attachment(attachment_id: UUID, runtime: Running) -> Response:
    """For an `img` or `audio` element. Anything else is a download, since it is whatever its sender made it."""
    stored = await attachments.load(runtime.database, attachment_id)
    shown = stored.mime_type in _SHOWN_IMAGES or stored.mime_type.removeprefix("audio/").isalnum()
    headers = HEADERS | {"Content-Disposition": "attachment", "Cache-Control": "private, max-age=3600"}
    return Response(stored.data, headers=headers, media_type=stored.mime_type if shown else "application/octet-stream")
