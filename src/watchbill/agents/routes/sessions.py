"""Sessions, their messages, and the sections that older ones are archived in."""

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID, uuid5

from fastapi import APIRouter, Query, Request, Response
from msgspec import Struct
from pydantic import Field

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.channels import Channel, FoundMessage
from watchbill.agents.messages import AssistantMessage, Attachment, Entry, ToolResult, UserMessage
from watchbill.agents.routes.access import Admitted
from watchbill.agents.routes.channels import Found
from watchbill.agents.routes.wire import STREAMED, Body, EventStream, Limit, event_stream, reply, returns
from watchbill.agents.runtime import Runtime
from watchbill.agents.sections import Section
from watchbill.agents.turns.log import open_turns
from watchbill.agents.turns.request import TurnRequest
from watchbill.base.text import storable

router = APIRouter(prefix="/api/v1", tags=["sessions"])


class NewSession(Body):
    client_id: str = Field(min_length=1, max_length=500)
    bot_id: str = "default"


class ChosenSession(Body):
    session_id: UUID


class NewMessage(Body):
    content: str
    role: Literal["user"] = "user"
    source: str | None = None
    run_agent: bool = False


class OpenedSession(Struct):
    session_id: UUID
    channel_id: UUID
    created: bool


class ShownMessage(Struct):
    id: UUID
    session_id: UUID
    seq: int
    correlation_id: UUID
    role: str
    content: str
    metadata: dict[str, Any]
    created_at: datetime
    attachments: list[Attachment]


class AddedMessage(Struct):
    message_id: UUID
    session_id: UUID
    task_id: UUID | None


class SessionStatus(Struct):
    processing: bool
    pending_tasks: int


class Switched(Struct):
    channel_id: UUID
    new_session_id: UUID
    previous_session_id: UUID


class Compacted(Struct):
    status: Literal["ok", "nothing_to_compact"]
    title: str = ""
    summary_length: int = 0


@router.post("/sessions", status_code=201, responses=returns(OpenedSession, 201))
async def open_session(body: NewSession, runtime: Admitted) -> Response:
    """The active session of this client's channel, which is created if there is none."""
    known = await runtime.channels.find(client_id=body.client_id)
    channel = known or await runtime.channels.open(runtime.catalogue.get(Bot, body.bot_id).id, client_id=body.client_id)
    return reply(OpenedSession(channel.active_session_id, channel.id, created=not known), 201)


@router.get("/sessions/{session_id}/messages", responses=returns(list[ShownMessage]))
async def list_messages(
    session_id: UUID, runtime: Admitted, limit: Limit = 200, before: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Response:
    """The newest messages, oldest first. `before` takes a `seq`, to page back."""
    entries = await runtime.channels.history(session_id, limit=limit, before=before)
    return reply([message for entry in entries if (message := _as_message(session_id, entry))])


@router.post("/sessions/{session_id}/messages", status_code=201, responses=returns(AddedMessage, 201))
async def add_to_session(session_id: UUID, body: NewMessage, runtime: Admitted) -> Response:
    return await _add(runtime, await runtime.channels.channel_of(session_id), session_id, body)


@router.post("/channels/{channel_id}/messages", status_code=201, responses=returns(AddedMessage, 201))
async def add_to_channel(channel: Found, body: NewMessage, runtime: Admitted) -> Response:
    """Store a message. With `run_agent`, the bot answers it in the background."""
    return await _add(runtime, channel, None, body)


@router.get("/channels/{channel_id}/messages/search", responses=returns(list[FoundMessage]))
async def search_messages(channel: Found, runtime: Admitted, q: str = "", limit: Limit = 50) -> Response:
    return reply(await runtime.channels.search(channel.id, storable(q), limit))


@router.get("/channels/{channel_id}/stream", response_class=EventStream, responses=STREAMED | {204: {}})
async def follow_channel(channel_id: UUID, runtime: Admitted, request: Request) -> Response:
    """The events of the turn that this server is playing in the channel, from its start. 204 if there is none."""
    turn = runtime.playing(channel_id)
    return event_stream(turn, request) if turn else Response(status_code=204)


@router.get("/channels/{channel_id}/session-status", responses=returns(SessionStatus))
async def session_status(channel: Found, runtime: Admitted) -> Response:
    statuses = await open_turns(runtime.database, channel.id)
    return reply(SessionStatus("running" in statuses, statuses.count("queued")))


@router.post("/channels/{channel_id}/reset", responses=returns(Switched))
async def reset(channel: Found, runtime: Admitted) -> Response:
    return await _switch(runtime, channel, None)


@router.post("/channels/{channel_id}/switch-session", responses=returns(Switched))
async def switch_session(channel: Found, body: ChosenSession, runtime: Admitted) -> Response:
    await runtime.channels.channel_of(body.session_id)
    return await _switch(runtime, channel, body.session_id)


@router.post("/channels/{channel_id}/compact", responses=returns(Compacted))
async def compact(channel: Found, runtime: Admitted) -> Response:
    if summary := await runtime.compact(channel):
        return reply(Compacted("ok", summary.title, len(summary.summary)))
    return reply(Compacted("nothing_to_compact"))


@router.get("/admin/channels/{channel_id}/sections", responses=returns(list[Section]))
async def list_sections(channel: Found, runtime: Admitted, limit: Limit = 100) -> Response:
    return reply(await runtime.sections.newest(channel.id, limit))


async def _switch(runtime: Runtime, channel: Channel, session_id: UUID | None) -> Response:
    new = await runtime.channels.switch(channel, session_id)
    return reply(Switched(channel.id, new, channel.active_session_id))


async def _add(runtime: Runtime, channel: Channel, session_id: UUID | None, body: NewMessage) -> Response:
    metadata = {"source": body.source} if body.source else None
    request = TurnRequest(body.content, channel.bot_id, metadata=metadata, passive=not body.run_agent)
    turn = await runtime.send(request, channel_id=channel.id, session_id=session_id)
    if request.passive:
        await anext(turn.events())  # It is now in the history, or else waits behind another turn.
    return reply(AddedMessage(uuid5(turn.id, "user"), turn.session_id, turn.id if body.run_agent else None), 201)


def _as_message(session_id: UUID, entry: Entry) -> ShownMessage | None:
    name = str(entry.seq)
    match entry.message:
        case UserMessage(text=text, metadata=metadata, origin=origin):
            role, facts = "user", metadata or {}
            name = "user" if origin == "user" else name
        case AssistantMessage(text=text, calls=calls, model=model, usage=usage, cost_usd=cost, metadata=metadata):
            role = "assistant"
            facts = {"tool_calls": calls, "model": model, "tokens": usage, "cost_usd": cost} | (metadata or {})
        case ToolResult(output=text, call_id=call_id, name=tool):
            role, facts = "tool", {"tool_call_id": call_id, "tool": tool}
        case _:
            return None
    message_id, attachments = uuid5(entry.turn, name), getattr(entry.message, "attachments", [])
    return ShownMessage(message_id, session_id, entry.seq, entry.turn, role, text, facts, entry.time, attachments)
