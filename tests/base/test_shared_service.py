import asyncio

import pytest

from watchbill.base.shared_service import shared_service

pytestmark = pytest.mark.anyio


async def test_the_service_runs_whenever_someone_uses_it_and_stops_after_the_last(tmp_path):
    states = [False]

    async def start():
        await asyncio.sleep(0.001)
        states.append(True)

    async def stop():
        await asyncio.sleep(0.001)
        states.append(False)

    async def user(number):
        await asyncio.sleep(number * 0.013)
        async with shared_service(tmp_path, start, stop):
            await asyncio.sleep(number % 4 * 0.01)
            return states[-1]

    assert all(await asyncio.gather(*map(user, range(16))))
    assert states[-1] is False
