import asyncio
import json
from contextlib import AsyncExitStack

import httpx2
import pytest
from aiohttp import web

from watchbill.agents import Runtime, Settings, create_app
from watchbill.base.http_server import listen, url_of


@pytest.fixture
async def stack(database, model):
    """What is put on it is closed before the database and the model are."""
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    """Serve aiohttp routes on loopback, and give the address."""

    async def serve(routes):
        app = web.Application()
        app.add_routes(routes)
        runner, listener = web.AppRunner(app, shutdown_timeout=0.01), listen("127.0.0.1", 0)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        stack.push_async_callback(runner.cleanup)
        return url_of(listener)

    return serve


@pytest.fixture
def start(config, stack):
    """Open a runtime with these settings. Gives it, and a client of its app that has no key."""

    async def start(**settings):
        (config / ".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        runtime = await stack.enter_async_context(Runtime.open(Settings.load()))
        await stack.enter_async_context(runtime.integrations.listening())
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(create_app(runtime)), base_url="http://localhost")
        return runtime, await stack.enter_async_context(client)

    return start


class Receiver:
    """Somebody's webhook. It answers with `statuses`, and then with 200."""

    def __init__(self):
        self.statuses = []
        self.posts = asyncio.Queue()

    async def take(self, request):
        if self.statuses:
            return web.Response(status=self.statuses.pop(0), headers={"Retry-After": "0"})
        self.posts.put_nowait((request.headers, await request.read()))
        return web.Response()

    async def next(self):
        self.headers, self.body = await asyncio.wait_for(self.posts.get(), 20)
        return json.loads(self.body)


@pytest.fixture
async def receiver(serve):
    receiver = Receiver()
    receiver.url = await serve([web.post("/hook", receiver.take)]) + "/hook"
    return receiver
