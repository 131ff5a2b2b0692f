"""Passing an upstream's answer to the client."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from watchbill.fleet.errors import BrokenAnswerError, FleetError
from watchbill.fleet.gateway.errors import error_body
from watchbill.fleet.gateway.events import Events, Report, read_report
from watchbill.fleet.runtimes.upstream import raise_refusal

_BROKE_OFF = "The model's server broke off before its answer was complete. Try again."


class Reply:
    """The answer to one client. Until it has started, another upstream may take over."""

    def __init__(self, send: Send, *, wants_usage: bool) -> None:
        self.started = False
        self._send = send
        self._wants_usage = wants_usage
        self._ending = b""

    async def relay(self, upstream: aiohttp.ClientResponse | bytes, headers: dict[str, str]) -> Report:
        """Send all but the ending, so that the request is in the log before the client takes it for done."""
        if not isinstance(upstream, bytes):
            try:
                await raise_refusal(upstream)
                if upstream.content_type == "text/event-stream":
                    return await self._stream(upstream, headers)
                upstream = await upstream.read()
            except aiohttp.ClientError as error:
                raise BrokenAnswerError(_BROKE_OFF) from error
        await self._start(headers | {"Content-Type": "application/json", "Content-Length": str(len(upstream))})
        self._ending = upstream
        return read_report(upstream)

    async def end(self, error: FleetError | None = None) -> None:
        """A stream that failed ends in its error, and has no `[DONE]`."""
        ending = b"\ndata: %s\n\n" % error_body(error) if error else self._ending
        await self._send({"type": "http.response.body", "body": ending})

    async def _stream(self, upstream: aiohttp.ClientResponse, headers: dict[str, str]) -> Report:
        events = Events(wants_usage=self._wants_usage)
        await self._start(headers | {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache"})
        with suppress(aiohttp.ClientError):
            async for chunk in upstream.content.iter_any():
                if lines := events.feed(chunk):
                    await self._send({"type": "http.response.body", "body": lines, "more_body": True})
                if events.error:
                    raise events.error
        if not events.complete:
            raise BrokenAnswerError(_BROKE_OFF)
        self._ending = b"\ndata: [DONE]\n\n"
        return events.report

    async def _start(self, headers: dict[str, str]) -> None:
        self.started = True
        raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": 200, "headers": raw})


class WhileWanted(Response):
    """Answers, and cancels the work when the client leaves. Hanging up on an upstream is what makes a model stop."""

    def __init__(self, answer: Callable[[Send], Awaitable[None]]) -> None:
        super().__init__()
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        work = asyncio.ensure_future(self._answer(send))
        departure = asyncio.ensure_future(receive())  # The body has been read: only a disconnect is left to come.
        try:
            await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            departure.cancel()
            work.cancel()
        if work.done():
            work.result()
