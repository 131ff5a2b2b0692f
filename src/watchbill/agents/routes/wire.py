"""Bodies and replies."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

import msgspec
from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, model_validator

from watchbill.agents.turns.turn import Turn
from watchbill.base.text import storable_json

_KEEPALIVE_SECONDS = 15
_JSON_LINES = "application/x-ndjson"


class Body(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _storable(cls, data: Any) -> Any:
        try:
            return storable_json(data)
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


class Fields(Body, extra="allow"):
    """Keys that the route checks itself, so that it can name the nearest valid one."""

    @property
    def given(self) -> dict[str, Any]:
        return self.model_extra or {}


Limit = Annotated[int, Query(ge=1, le=1000)]


def reply(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def event_stream(turn: Turn, request: Request) -> Response:
    """The turn's events, as server-sent events or, if the client asks for them, as JSON lines."""
    as_lines = _JSON_LINES in request.headers.get("accept", "")
    frame, keepalive = (b"%b\n", b'{"type":"keepalive"}\n') if as_lines else (b"data: %b\n\n", b": keepalive\n\n")

    async def body() -> AsyncIterator[bytes]:
        async for events in turn.events(silence=_KEEPALIVE_SECONDS):
            yield b"".join([frame % msgspec.json.encode(event) for event in events]) or keepalive

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(body(), headers=headers, media_type=_JSON_LINES if as_lines else "text/event-stream")
