"""The page to chat on."""

from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response

from watchbill.agents import Bot, Runtime
from watchbill.web.rendering import page, problems_as_pages

router = APIRouter()

_PAGE_LENGTH = 200


@router.get("/")
async def new_chat(request: Request) -> Response:
    return await _chat_page(request.app.state.runtime, channel=None, entries=[], playing=None, earlier=None)


@router.get("/channels/{channel_id}")
async def channel(
    request: Request, channel_id: UUID, before: Annotated[int | None, Query(ge=1, lt=2**31)] = None
) -> Response:
    runtime: Runtime = request.app.state.runtime
    with problems_as_pages():
        found = await runtime.channels.get(channel_id)
        playing = runtime.playing(channel_id)  # Its events are replayed to the page from their start.
        entries = await runtime.channels.history(found.active_session_id, limit=_PAGE_LENGTH, before=before)
    return await _chat_page(
        runtime,
        channel=found,
        entries=[entry for entry in entries if not playing or entry.turn != playing.id],
        playing=playing,
        earlier=entries[0].seq if entries and entries[0].seq > 1 else None,
    )


async def _chat_page(runtime: Runtime, **values: Any) -> Response:
    with problems_as_pages():
        return page(
            "chat.html", channels=await runtime.channels.recent(), bots=runtime.catalogue.all(Bot).values(), **values
        )
