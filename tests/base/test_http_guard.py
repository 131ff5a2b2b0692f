import asyncio
import json
from contextlib import suppress

import httpx2
import pytest
from fastapi import FastAPI, Request

from watchbill.base.background import in_background
from watchbill.base.http_server import listen, serve, url_of

pytestmark = pytest.mark.anyio


@pytest.fixture
async def listener():
    app = FastAPI()

    @app.post("/")
    async def size(request: Request):
        return len(await request.body())

    with listen("127.0.0.1", 0) as socket:
        async with in_background(serve(app, socket)):
            yield socket


async def test_bodies_are_bounded_in_bytes_and_in_values_even_without_a_length(listener):
    async def chunks(piece, count):
        for _ in range(count):
            yield piece * (2**20 // len(piece))

    async with httpx2.AsyncClient(base_url=url_of(listener), trust_env=False, timeout=60) as http:
        assert (await http.post("/", content=chunks(b"x", 3))).json() == 3 * 2**20
        assert "33,554,432 bytes" in (await http.post("/", content=chunks(b"x", 33))).text
        assert "commas and brackets" in (await http.post("/", content=chunks(b"[],", 2))).text
        table = json.dumps({"content": '1,"a\\",[2],\\\n' * 400_000}).encode()
        assert (await http.post("/", content=table)).json() == len(table)
        assert (await http.post("/", content=table + b"[]," * 500_001)).status_code == 413
        assert (await http.post("/", content=('["∀",' + "[]," * 500_001).encode("utf-16"))).status_code == 413


async def test_headers_that_never_end_are_cut_off(listener):
    _, writer = await asyncio.open_connection(*listener.getsockname())
    writer.write(b"POST / HTTP/1.1\r\nHost: localhost\r\nX: ")
    with pytest.raises(ConnectionError):
        for _ in range(64):
            writer.write(b"x" * 2**20)
            await writer.drain()
    writer.close()
    with suppress(ConnectionError):
        await writer.wait_closed()
