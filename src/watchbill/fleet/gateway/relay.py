"""Passing an upstream's answer to the client. Its bytes go through as they come, without being parsed."""

import asyncio
import re
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus

import aiohttp
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from watchbill.fleet.gateway.errors import ApiError, upstream_error

_FINISHED = re.compile(rb'"finish_reason": ?"')
_DONE = re.compile(rb"^data: ?\[DONE\]", re.MULTILINE)
_ERROR = re.compile(rb'^data: ?(\{ ?"error".*)', re.MULTILINE)
_BROKE_OFF = ApiError(502, "The model's server broke off before its answer was complete. Try again.", "broken_answer")


class Relay(Response):
    """Calls the upstream, and hangs up on it when the client leaves, which is what makes a model stop."""

    def __init__(self, call: Callable[[], Awaitable[aiohttp.ClientResponse]]) -> None:
        super().__init__()
        self._call = call

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        work = asyncio.create_task(self._answer(scope, receive, send))
        departure = asyncio.ensure_future(receive())  # The body has been read: only a disconnect is left to come.
        try:
            await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            departure.cancel()
            work.cancel()
        if work.done():
            work.result()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with await self._call() as upstream:
            if upstream.ok and upstream.content_type == "text/event-stream":
                events = checked_events(upstream.content.iter_any())
                headers = {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache"}
                await StreamingResponse(events, headers=headers).stream_response(send)
            else:
                await (await _whole(upstream))(scope, receive, send)


async def _whole(upstream: aiohttp.ClientResponse) -> Response:
    try:
        body = await upstream.read()
    except aiohttp.ClientError:
        return _BROKE_OFF.response()
    if upstream.status == HTTPStatus.OK:
        return Response(body, media_type="application/json")
    response = upstream_error(HTTPStatus.BAD_GATEWAY if upstream.ok else upstream.status, body).response()
    if "Retry-After" in upstream.headers:
        response.headers["Retry-After"] = upstream.headers["Retry-After"]
    return response


async def checked_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Whole lines of a stream, which ends in `[DONE]` only if the answer was complete, and else in an error."""
    pending, finished, done = b"", False, False
    with suppress(aiohttp.ClientError):
        async for chunk in chunks:
            pending += chunk
            end = pending.rfind(b"\n") + 1
            lines, pending = pending[:end], pending[end:]
            if error := _ERROR.search(lines):
                yield lines[: error.start()] + _event(upstream_error(HTTPStatus.BAD_GATEWAY, error[1]).body())
                return
            finished = finished or bool(_FINISHED.search(lines))
            done = done or bool(_DONE.search(lines))
            yield lines
    if not done:
        yield b"\n" + _event(b"[DONE]" if finished else _BROKE_OFF.body())


def _event(data: bytes) -> bytes:
    return b"data: %s\n\n" % data
