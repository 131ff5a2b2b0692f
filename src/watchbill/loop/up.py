"""The agent server and the worker, joined to the local fleet and the grader."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from fastapi import FastAPI

from watchbill.agents import Runtime, Seams, Settings, Turn, announced, create_app, live_workers, working
from watchbill.base.background import in_background
from watchbill.base.errors import WatchbillError
from watchbill.base.http_server import listen, serve, url_of
from watchbill.loop.grading import grading_in_background
from watchbill.loop.parts import has_parts

log = logging.getLogger(__name__)

_REJOIN_SECONDS = 10


class _Alone(Seams):
    async def extra_context(self, turn: Turn) -> str:
        if turn.request.verify:
            raise WatchbillError("`verify` needs all four parts of watchbill, and some were removed.", "Reinstall it.")
        return ""


def _seams(grade_soon: Callable[[], None]) -> AbstractAsyncContextManager[Seams]:
    if not has_parts():
        return nullcontext(_Alone())
    from watchbill.loop.served import Served

    return Served(grade_soon)


async def serve_agents(settings: Settings, host: str, port: int, on_ready: Callable[[FastAPI, str], None]) -> None:
    """Serve until cancelled. `on_ready` gets the app, to add pages to, and its address."""
    with listen(host, port) as listener:
        url = url_of(listener)
        async with (
            grading_in_background() if has_parts() else nullcontext(lambda: None) as grade_soon,
            _seams(grade_soon) as seams,
            Runtime.open(settings, seams) as runtime,
            runtime.integrations.listening(),
        ):
            app = create_app(runtime)
            with announced(url, settings.admin_api_key or settings.server_key()):
                on_ready(app, url)
                async with in_background(_keep_working(runtime)):  # The server does not wait for its worker.
                    await serve(app, listener)


async def work(settings: Settings, on_ready: Callable[[int], None]) -> None:
    """Be a worker until cancelled. `on_ready` gets the number of live workers."""
    async with _seams(lambda: None) as seams, Runtime.open(settings, seams) as runtime, _working(runtime):
        on_ready(len(await live_workers(runtime)))
        await asyncio.Future()


@asynccontextmanager
async def _working(runtime: Runtime) -> AsyncIterator[None]:
    """A first signal lets running tasks end. Ctrl-C after that does not wait for them."""
    async with working(runtime) as hurry:
        try:
            yield
        finally:
            asyncio.get_running_loop().add_signal_handler(signal.SIGINT, hurry)


async def _keep_working(runtime: Runtime) -> None:
    while True:
        try:
            async with _working(runtime):
                await asyncio.Future()
        except (WatchbillError, OSError) as error:
            log.error("This server runs no tasks for now. %s", error)
        await asyncio.sleep(_REJOIN_SECONDS)
