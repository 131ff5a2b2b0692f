import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from watchbill.agents import AssistantMessage, TaskOrder, Trigger, UserMessage, working


class Work:
    """An open runtime, and short ways to give it work."""

    def __init__(self, runtime):
        self.runtime = runtime
        self.tasks, self.workflows, self.heartbeats = runtime.tasks, runtime.workflows, runtime.heartbeats

    async def add(self, prompt, **fields):
        return await self.tasks.create(TaskOrder(prompt=prompt, **fields))

    async def done(self, prompt, **fields):
        return await self.tasks.wait((await self.add(prompt, **fields)).id)

    async def run(self, workflow, **fields):
        return await self.workflows.wait((await self.workflows.trigger(workflow, Trigger(**fields))).id)

    async def channel(self, name="test"):
        return await self.runtime.channels.open("default", client_id=name)

    async def said(self, channel):
        entries = await self.runtime.channels.history(channel.active_session_id)
        return [
            e.message.text for e in entries if isinstance(e.message, UserMessage | AssistantMessage) and e.message.text
        ]

    async def idle(self):
        """Wait until no job is waiting or running, but for timers, and no turn is open."""
        busy = """SELECT FROM outbox UNION ALL SELECT FROM turns WHERE status IN ('queued', 'running') UNION ALL
            SELECT FROM watchbill_queue.workflow_status
            WHERE status IN ('ENQUEUED', 'PENDING') AND queue_name = 'work'"""
        while (await self.runtime.database.rows(f"SELECT EXISTS ({busy})"))[0][0]:
            await asyncio.sleep(0.01)


@pytest.fixture
def desk(talk):
    """With no worker."""
    return Work(talk.runtime)


@pytest.fixture
async def work(desk):
    """With a worker."""
    async with working(desk.runtime):
        yield desk


async def soon(probe):
    """The first true value that the async `probe` gives."""
    while not (value := await probe()):
        await asyncio.sleep(0.01)
    return value


@pytest.fixture
def worker(tmp_path):
    """Starts real `watchbill worker` processes. `ready()` waits for one's first line."""
    processes = []

    def start():
        with (tmp_path / "workers.log").open("a") as log:
            command = [Path(sys.executable).with_name("watchbill"), "worker", "--json"]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        process.ready = lambda: json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()
