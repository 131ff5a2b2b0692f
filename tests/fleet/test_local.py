import subprocess
import sys

import openai
import psutil
import pytest

from tests.fleet.processes import EMBEDDER, eventually, has_ended, serving
from watchbill import fleet
from watchbill.base.errors import WatchbillError
from watchbill.fleet.running import running_fleets

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("cache")]

USER = """
import asyncio
from watchbill import fleet

async def main():
    async with fleet.local_fleet() as endpoint:
        print(endpoint.base_url, flush=True)
        await asyncio.sleep(600)

asyncio.run(main())
"""


def models(base_url, key):
    with openai.OpenAI(base_url=base_url, api_key=key, max_retries=0) as client:
        return [card.id for card in client.models.list()]


def only_fleet():
    (running,) = running_fleets()
    return psutil.Process(running.pid)


async def test_users_share_one_fleet_and_the_last_stops_it():
    async with fleet.local_fleet() as first:
        process = only_fleet()
        async with fleet.local_fleet() as second:
            assert second == first
        assert models(first.base_url, first.key) == [EMBEDDER]
        with pytest.raises(openai.AuthenticationError):
            models(first.base_url, "guess")
    eventually(lambda: has_ended(process))


async def test_an_orphan_is_adopted_and_stopped():
    with subprocess.Popen([sys.executable, "-c", USER], stdout=subprocess.PIPE, text=True) as user:
        base_url = user.stdout.readline().strip()
        user.kill()
    orphan = only_fleet()
    async with fleet.local_fleet() as endpoint:
        assert endpoint.base_url == base_url
    eventually(lambda: has_ended(orphan))


async def test_a_killed_fleet_is_replaced_on_the_next_entry():
    async with fleet.local_fleet() as first:
        only_fleet().kill()
        eventually(lambda: not running_fleets())
        async with fleet.local_fleet() as second:
            assert second != first
            assert models(second.base_url, second.key) == [EMBEDDER]
    assert not running_fleets()


async def test_the_users_own_fleet_is_used_and_left_running():
    with serving(FLEET_API_KEY="sesame") as own:
        async with fleet.local_fleet() as endpoint:
            assert endpoint == fleet.Endpoint(own.base_url, "sesame")
        assert models(own.base_url, "sesame") == [EMBEDDER]


async def test_a_bad_setting_is_named(tmp_path):
    (tmp_path / ".env").write_text("FLEET_THREADS=many\n")
    with pytest.raises(WatchbillError, match="FLEET_THREADS is 'many'"):
        async with fleet.local_fleet(tmp_path):
            pass
