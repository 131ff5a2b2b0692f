"""An SDK's stream as chunks, whether or not the server streams."""

from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from httpx2 import AsyncByteStream

from watchbill.agents.providers.failures import StreamError
from watchbill.agents.providers.model import Json
from watchbill.agents.providers.provider import Wire
from watchbill.base.text import load_json

_END = b"[DONE]"


async def chunks_of(stream: Any, wire: Wire) -> AsyncGenerator[Json, None]:
    response = stream.response
    if response.headers.get("content-type", "").startswith("application/json"):
        whole = load_json(await response.aread())
        if whole.get("error"):
            raise StreamError(whole)
        for chunk in wire.as_chunks(whole):
            yield chunk
        return
    body = response.stream = _Watched(response.stream)
    async for chunk in stream:
        yield chunk
    if wire.ending and body.ended:
        yield wire.ending


class _Watched(AsyncByteStream):
    """The SDK swallows `[DONE]`, which from some servers is the only sign that an answer was not cut short."""

    def __init__(self, body: AsyncByteStream) -> None:
        self._body = body
        self._tail = b""

    @property
    def ended(self) -> bool:
        return self._tail.rstrip().endswith(_END)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for data in self._body:
            self._tail = (self._tail + data[-16:])[-16:]
            yield data

    async def aclose(self) -> None:
        await self._body.aclose()
