"""The prompt and the tools that a message would get."""

from contextlib import suppress
from typing import Annotated
from uuid import UUID

import msgspec
from fastapi import APIRouter, Query, Response

from watchbill.agents.context.preview import Preview
from watchbill.agents.routes.access import Admin
from watchbill.agents.routes.channels import Found
from watchbill.agents.routes.wire import reply, returns
from watchbill.agents.turns.request import TurnRequest
from watchbill.base.text import storable

router = APIRouter(prefix="/api/v1/admin", tags=["channels"])


Message = Annotated[str, Query(max_length=10_000)]


class EffectiveTools(msgspec.Struct):
    granted: list[str]
    offered: list[str]


@router.get("/channels/{channel_id}/context-preview", responses=returns(Preview))
async def preview_context(channel: Found, runtime: Admin, message: Message = "", bot_id: str = "") -> Response:
    """The prompt that this message would get, with the tokens that each step adds."""
    return reply(await runtime.preview(channel, TurnRequest(message, bot_id or channel.bot_id)))


@router.get("/context-preview", responses=returns(Preview))
async def preview_any(runtime: Admin, channel: str = "", message: Message = "", bot_id: str = "default") -> Response:
    """The same, for a channel's id or client id. One that does not exist is previewed as new, and is not created."""
    channel_id = None
    with suppress(ValueError):
        channel_id = UUID(channel)
    found = await runtime.channels.find(channel_id=channel_id, client_id=storable(channel))
    return reply(await runtime.preview(found, TurnRequest(message, bot_id)))


@router.get("/channels/{channel_id}/effective-tools", responses=returns(EffectiveTools))
async def effective_tools(channel: Found, runtime: Admin) -> Response:
    preview = await runtime.preview(channel, TurnRequest("", channel.bot_id))
    return reply(EffectiveTools(preview.callable_tools, [tool.name for tool in preview.tools]))
