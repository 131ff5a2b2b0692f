"""Passing an upstream's answer to the client."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from watchbill.fleet.errors import BrokenAnswerError, FleetError
from watchbill.fleet.gateway.answers import read_answer, streamed
from watchbill.fleet.gateway.errors import error_body
from watchbill.fleet.gateway.events import Events, Report
from watchbill.fleet.runtimes.upstream import Answer

_STREAM_HEADERS = {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache"}


class Reply:
    """The answer to one client. Until it has started, another upstream may take over."""

    def __init__(self, send: Send, *, streams: bool = False, wants_usage: bool = False, choices: int = 1) -> None:
        self.started = False
        self._send = send
        self._streams = streams
        self._new_events = partial(Events, wants_usage=wants_usage, choices=choices)
        self._ending = b""

    async def relay(self, upstream: Answer | bytes, headers: dict[str, str]) -> Report:
        """Send all but the ending, so that the request is in the log before the client takes it for done."""
        if isinstance(upstream, bytes):
            return await self._whole(upstream, headers)
        if not self._streams:
            return await self._whole(await upstream.read(), headers)
        events = self._new_events()
        async with aclosing(streamed(upstream, events)) as pieces:
            async for lines in pieces:
                if not self.started:
                    await self._start(headers | _STREAM_HEADERS)
                await self._send({"type": "http.response.body", "body": lines, "more_body": True})
        if not self.started:
            raise BrokenAnswerError("The model's server sent a stream with no answer in it.")
        self._ending = b"\ndata: [DONE]\n\n"
        return events.report

    async def end(self, error: FleetError | None = None) -> None:
        """A stream that failed ends in its error, and has no `[DONE]`."""
        ending = b"\ndata: %s\n\n" % error_body(error) if error else self._ending
        await self._send({"type": "http.response.body", "body": ending})

    async def _whole(self, body: bytes, headers: dict[str, str]) -> Report:
        report = read_answer(body)
        await self._start(headers | {"Content-Type": "application/json", "Content-Length": str(len(body))})
        self._ending = body
        return report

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
