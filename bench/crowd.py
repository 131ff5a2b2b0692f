"""200 streaming turns at once, on a model that takes 5 s. A sample is the 95th percentile of one crowd."""

import asyncio
import time
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

import aiohttp

from bench.harness import Comparison, alternate
from bench.stage import KEY, watchbill_up
from bench.turn import prose
from watchbill.testing import Answer, ScriptedModel

CROWD, SECONDS = 200, 5


def measure(scratch: Path) -> Iterator[Comparison]:
    with (
        ScriptedModel(otherwise=Answer(f"{prose('crowd', 100)} End", seconds=SECONDS)) as model,
        watchbill_up(model.url) as server,
    ):
        ours = str(server.http.base_url.join("/chat/stream")), lambda: {"message": "Hello", "client_id": str(uuid4())}
        request = {"model": "scripted", "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
        samples = alternate(
            {
                "watchbill": lambda: asyncio.run(_crowd(*ours, last=b'"type":"response"')),
                "the model alone": lambda: asyncio.run(
                    _crowd(f"{model.url}/v1/chat/completions", request.copy, last=b"[DONE]")
                ),
            },
            rounds=3,
        )
        yield Comparison(
            f"p95 of {CROWD} turns at once, none failing", "s", samples, 1.5, mib={"watchbill": server.mib}
        )


async def _crowd(url: str, body, *, last: bytes) -> float:
    async def one() -> float:
        started = time.perf_counter()
        async with http.post(url, json=body()) as response:
            assert last in await response.read(), "a turn failed"
        return time.perf_counter() - started

    headers = {"Authorization": f"Bearer {KEY}"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as http:
        return sorted(await asyncio.gather(*(one() for _ in range(CROWD))))[int(CROWD * 0.95) - 1]
