"""Passing an upstream's answer to the client."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import aiohttp
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from watchbill.fleet.errors import BrokenAnswerError, FleetError
from watchbill.fleet.gateway.answers import as_stream, read_answer
from watchbill.fleet.gateway.errors import error_body
from watchbill.fleet.gateway.events import Events, Report
from watchbill.fleet.runtimes.upstream import raise_refusal

_BROKE_OFF = "The model's server broke off before its answer was complete. Try again."
_LAST_BYTES_SECONDS = 0.05
_STREAM_HEADERS = {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache"}


class Reply:
    """The answer to one client. Until it has started, another upstream may take over."""

    def __init__(self, send: Send, *, streams: bool = False, wants_usage: bool = False, choices: int = 1) -> None:
        self.started = False
        self._send = send
        self._streams = streams
        self._new_events = partial(Events, wants_usage=wants_usage, choices=choices)
        self._ending = b""

    async def relay(self, upstream: aiohttp.ClientResponse | bytes, headers: dict[str, str]) -> Report:
        """Send all but the ending, so that the request is in the log before the client takes it for done."""
        if isinstance(upstream, bytes):
            return await self._whole(upstream, headers)
        try:
            await raise_refusal(upstream)
            if self._streams and upstream.content_type != "application/json":
                return await self._stream(upstream, headers)
            body = await upstream.read()
        except aiohttp.ClientError as error:
            raise BrokenAnswerError(_BROKE_OFF) from error
        if not self._streams:
            return await self._whole(body, headers)
        events = self._new_events()
        await self._pass_on(events.feed(as_stream(body)), headers)
        return self._finish(events)

    async def end(self, error: FleetError | None = None) -> None:
        """A stream that failed ends in its error, and has no `[DONE]`."""
        ending = b"\ndata: %s\n\n" % error_body(error) if error else self._ending
        await self._send({"type": "http.response.body", "body": ending})

    async def _whole(self, body: bytes, headers: dict[str, str]) -> Report:
        report = read_answer(body)
        await self._start(headers | {"Content-Type": "application/json", "Content-Length": str(len(body))})
        self._ending = body
        return report

    async def _stream(self, upstream: aiohttp.ClientResponse, headers: dict[str, str]) -> Report:
        events = self._new_events()
        with suppress(aiohttp.ClientError, TimeoutError):
            while not (events.done or events.error) and (chunk := await upstream.content.readany()):
                await self._pass_on(events.feed(chunk), headers)
            # A connection that is read to its end is used again. Some servers never end theirs.
            async with asyncio.timeout(_LAST_BYTES_SECONDS):
                await upstream.content.read()
        return self._finish(events)

    async def _pass_on(self, lines: bytes, headers: dict[str, str]) -> None:
        if lines and not self.started:
            await self._start(headers | _STREAM_HEADERS)
        if lines:
            await self._send({"type": "http.response.body", "body": lines, "more_body": True})

    def _finish(self, events: Events) -> Report:
        if events.error or not (events.complete and self.started):
            raise events.error or BrokenAnswerError(_BROKE_OFF)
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
