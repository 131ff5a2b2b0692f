import pytest

from tests.agents.unattended.conftest import Work
from watchbill.agents import Runtime, Settings, working
from watchbill.loop.verification import Verifying


@pytest.fixture
async def work(database, model, config):
    """A runtime with the seams and the worker that `watchbill up` has."""
    async with Verifying() as seams, Runtime.open(Settings.load(), seams) as runtime, working(runtime):
        yield Work(runtime)
