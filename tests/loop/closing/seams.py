from contextlib import asynccontextmanager

from watchbill.agents import Runtime, Settings, working
from watchbill.loop.served import Served


@asynccontextmanager
async def worker():
    """A runtime with the seams and the worker that `watchbill up` has."""
    async with Served() as seams, Runtime.open(Settings.load(), seams) as runtime, working(runtime):
        yield runtime
