"""Bodies and replies."""

from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any

import msgspec
from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, model_validator

from watchbill.agents.turns.turn import Event, Turn
from watchbill.base.text import storable_json

KEEPALIVE_SECONDS = 15

_DEEPEST = 64
_JSON_LINES = "application/x-ndjson"

_EVENT = {"type": "object", "required": ["type"], "properties": {"type": {"type": "string"}}}
_SENT_EVENT = {
    "type": "object",
    "properties": {"data": {"type": "string", "contentMediaType": "application/json", "contentSchema": _EVENT}},
}

STREAMED: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "Events, each a JSON object with a `type`.",
        "content": {"text/event-stream": {"schema": _SENT_EVENT}, _JSON_LINES: {}},
    }
}


class Body(BaseModel, allow_inf_nan=False):
    @model_validator(mode="before")
    @classmethod
    def _storable(cls, data: Any) -> Any:
        level = [data]
        for _ in range(_DEEPEST + 1):
            maps = (value for it in level if isinstance(it, dict) for value in it.values())
            if not (level := [*maps, *(value for it in level if isinstance(it, list) for value in it)]):
                return storable_json(data)
        raise ValueError(f"the JSON is nested too deeply: over {_DEEPEST} levels")


class Fields(Body, extra="allow"):
    """Keys that the route checks itself, so that it can name the nearest valid one."""

    @property
    def given(self) -> dict[str, Any]:
        return self.model_extra or {}


Limit = Annotated[int, Query(ge=1, le=1000)]


def reply(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def returns(kind: object, status: int = 200) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, for a reply of msgspec's records, which FastAPI cannot read."""
    [schema], parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def inlined(node: Any) -> Any:
        if isinstance(node, dict):
            return inlined(parts[node["$ref"]]) if "$ref" in node else {key: inlined(it) for key, it in node.items()}
        return list(map(inlined, node)) if isinstance(node, list) else node

    return {status: {"content": {"application/json": {"schema": inlined(schema)}}}}


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, content: AsyncIterator[bytes], status_code: int = 200, media_type: str | None = None) -> None:
        super().__init__(content, status_code, {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}, media_type)


def event_stream(turn: Turn, request: Request, first: Sequence[Event] = ()) -> Response:
    """The turn's events, as server-sent events or, if the client asks for them, as JSON lines."""
    as_lines = _JSON_LINES in request.headers.get("accept", "")
    frame, keepalive = (b"%b\n", b'{"type":"keepalive"}\n') if as_lines else (b"data: %b\n\n", b": keepalive\n\n")

    async def body() -> AsyncIterator[bytes]:
        for event in first:
            yield frame % msgspec.json.encode(event)
        async for events in turn.events(silence=KEEPALIVE_SECONDS):
            yield b"".join([frame % msgspec.json.encode(event) for event in events]) or keepalive

    return EventStream(body(), media_type=_JSON_LINES if as_lines else None)
