import pytest

from tests.agents.unattended.conftest import Work
from tests.loop.closing.seams import worker


@pytest.fixture
async def work(database, model, config):
    async with worker() as runtime:
        yield Work(runtime)
