"""Channels and their history."""

from typing import Annotated
from uuid import UUID, uuid5

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from watchbill.agents.messages import AssistantMessage, Entry, ToolResult, UserMessage
from watchbill.agents.routes.access import Admitted
from watchbill.agents.routes.wire import Body, event_stream, reply

router = APIRouter(prefix="/api/v1", tags=["channels"])

Limit = Annotated[int, Query(ge=1, le=1000)]


class NewChannel(Body):
    bot_id: str = "default"
    client_id: str | None = Field(None, min_length=1, max_length=500)
    name: str | None = Field(None, max_length=500)


@router.get("/channels")
async def list_channels(runtime: Admitted, limit: Limit = 100) -> Response:
    return reply(await runtime.channels.recent(limit))


@router.post("/channels", status_code=201)
async def create_channel(body: NewChannel, runtime: Admitted) -> Response:
    bot = runtime.bots.get(body.bot_id)
    return reply(await runtime.channels.open(bot.id, client_id=body.client_id, name=body.name), 201)


@router.get("/channels/{channel_id}")
async def get_channel(channel_id: UUID, runtime: Admitted) -> Response:
    return reply(await runtime.channels.get(channel_id))


@router.post("/channels/{channel_id}/reset")
async def reset_channel(channel_id: UUID, runtime: Admitted) -> Response:
    channel = await runtime.channels.get(channel_id)
    sessions = {
        "new_session_id": await runtime.channels.reset(channel),
        "previous_session_id": channel.active_session_id,
    }
    return reply({"channel_id": channel.id, **sessions})


@router.get("/channels/{channel_id}/stream")
async def follow_channel(channel_id: UUID, runtime: Admitted, request: Request) -> Response:
    """The events of the turn that this server is playing in the channel, from its start. 204 if there is none."""
    turn = runtime.playing(channel_id)
    return event_stream(turn, request) if turn else Response(status_code=204)


@router.get("/sessions/{session_id}/messages")
async def list_messages(
    session_id: UUID, runtime: Admitted, limit: Limit = 200, before: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Response:
    """The newest messages, oldest first. `before` takes a `seq`, to page back."""
    entries = await runtime.channels.history(session_id, limit=limit, before=before)
    return reply([message for entry in entries if (message := _as_message(session_id, entry))])


def _as_message(session_id: UUID, entry: Entry) -> dict[str, object] | None:
    fields: dict[str, object]
    match entry.message:
        case UserMessage(text=text, metadata=metadata):
            fields = {"role": "user", "content": text, "metadata": metadata or {}}
        case AssistantMessage(text=text, calls=calls, model=model, usage=usage, cost_usd=cost):
            facts = {"tool_calls": calls, "model": model, "tokens": usage, "cost_usd": cost}
            fields = {"role": "assistant", "content": text, "metadata": facts}
        case ToolResult(output=output, call_id=call_id, name=name):
            fields = {"role": "tool", "content": output, "metadata": {"tool_call_id": call_id, "tool": name}}
        case _:
            return None
    place = {"id": uuid5(session_id, str(entry.seq)), "session_id": session_id, "seq": entry.seq}
    return place | fields | {"created_at": entry.time, "attachments": []}
