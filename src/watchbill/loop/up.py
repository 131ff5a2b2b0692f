"""The agent server and the worker, joined to the local fleet and the grader."""

import asyncio
import logging
from collections.abc import Callable

from fastapi import FastAPI

from watchbill.agents import Runtime, Settings, announced, create_app, live_workers, working
from watchbill.base.background import in_background
from watchbill.base.errors import WatchbillError
from watchbill.base.http_server import listen, serve, url_of
from watchbill.loop.grading import grading_in_background
from watchbill.loop.served import Served

log = logging.getLogger(__name__)


async def serve_agents(settings: Settings, host: str, port: int, on_ready: Callable[[FastAPI, str], None]) -> None:
    """Serve until cancelled. `on_ready` gets the app, to add pages to, and its address."""
    with listen(host, port) as listener:
        url = url_of(listener)
        async with (
            grading_in_background() as grade_soon,
            Served(grade_soon) as seams,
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
    async with Served() as seams, Runtime.open(settings, seams) as runtime, working(runtime):
        on_ready(len(await live_workers(runtime)))
        await asyncio.Future()


async def _keep_working(runtime: Runtime) -> None:
    try:
        async with working(runtime):
            await asyncio.Future()
    except WatchbillError as error:
        log.error("This server runs no tasks. %s", error)
