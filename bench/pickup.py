"""Unattended work: from a due task to its model call, what an idle `up` costs, and tasks a second.

The scripted model answers at once. For throughput the tasks are queued first, and the workers are then let go together.
"""

import asyncio
import random
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from queue import SimpleQueue
from statistics import median

import psutil

from bench.harness import BIN, Comparison, alternate
from bench.stage import Server, cpu_seconds, postgres, watchbill_up
from watchbill.agents import Runtime, Settings, TaskOrder
from watchbill.testing import ScriptedModel

SAMPLES, IDLE_SECONDS, TASKS, ROUNDS = 30, 60, 500, 3


def measure(scratch: Path) -> Iterator[Comparison]:
    calls: SimpleQueue[float] = SimpleQueue()
    with postgres(), ScriptedModel(otherwise=lambda asked: calls.put(time.time()) or "Done.") as model:
        with watchbill_up(model.url) as server:
            _delay(server, calls, 0)
            for work, ahead in [("A task for now, from the request", 0), ("A task for later, from its time", 3)]:
                delays = [_delay(server, calls, ahead) for _ in range(SAMPLES // (1 + ahead))]
                yield Comparison(f"{work} to its model call", "ms", {"watchbill": delays, "the target": [100]}, 1)
            idle = _idle(server)
            yield Comparison("An idle up, with PostgreSQL", "% of a core", idle, 1, mib={"watchbill": server.mib})
        runs = alternate({count: lambda count=count: asyncio.run(_rate(model.url, count)) for count in (2, 1)}, ROUNDS)
    rates = {f"{count} worker{'s' * (count > 1)}": [run[0] for run in runs[count]] for count in runs}
    own, database = (median(run[part] for run in runs[1]) for part in (1, 2))
    note = f"CPU for a task: {own:.1f} ms in the worker, {database:.1f} ms in PostgreSQL."
    yield Comparison("One-call tasks", "a second", rates, target=1, higher_is_better=True, note=note)


def _delay(server: Server, calls: SimpleQueue[float], ahead: float) -> float:
    time.sleep(random.uniform(0.1, 0.3))  # So that no poll can be in step with the samples.
    due = time.time() + ahead
    when = {"scheduled_at": datetime.fromtimestamp(due, UTC).isoformat()} if ahead else {}
    server.http.post("/api/v1/admin/tasks", json={"prompt": "Go.", **when}).raise_for_status()
    return (calls.get(timeout=60) - due) * 1000


def _idle(server: Server) -> dict[str, list[float]]:
    time.sleep(15)  # The last task's transcript is still to be graded.
    before = cpu_seconds(server)
    time.sleep(IDLE_SECONDS)
    return {"watchbill": [(cpu_seconds(server) - before) * 100 / IDLE_SECONDS], "the target": [4]}


async def _rate(model_url: str, count: int) -> tuple[float, float, float]:
    """Tasks a second, and the milliseconds of CPU that each takes in the first worker and in PostgreSQL."""
    async with Runtime.open(Settings.load(), adopt=False) as runtime:

        async def queue(number: int) -> None:
            for _ in range(number):
                await runtime.tasks.create(TaskOrder(prompt="Go."))

        async def all_ended() -> None:
            while (await runtime.tasks.find(["pending", "running"], limit=1))[1]:  # noqa: ASYNC110
                await asyncio.sleep(0.1)

        with ExitStack() as stack:
            workers = [_worker(stack, model_url) for _ in range(count)]
            await queue(100)  # The first call imports the provider's library.
            await all_ended()
            for worker in workers:
                worker.process.send_signal(signal.SIGSTOP)
            await queue(TASKS)
            both, own, started = cpu_seconds(workers[0]), sum(workers[0].process.cpu_times()[:2]), time.perf_counter()
            for worker in workers:
                worker.process.send_signal(signal.SIGCONT)
            await all_ended()
            seconds, own = time.perf_counter() - started, sum(workers[0].process.cpu_times()[:2]) - own
            database = cpu_seconds(workers[0]) - both - own
        assert not (await runtime.tasks.find(["failed"]))[1], "some tasks failed"
    return TASKS / seconds, own * 1000 / TASKS, database * 1000 / TASKS


def _worker(stack: ExitStack, model_url: str) -> Server:
    command = ["env", f"LITELLM_BASE_URL={model_url}/v1", BIN / "watchbill", "worker"]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    stack.callback(process.terminate)
    assert process.stdout.readline(), "the worker did not start"
    return Server(psutil.Process(process.pid), None)
