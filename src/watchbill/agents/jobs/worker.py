"""A worker: it runs jobs, shows that it lives, and hands on the jobs of workers that do not."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING
from uuid import UUID

from watchbill.agents.database.connection import DatabaseError
from watchbill.agents.jobs.settings import WorkSettings
from watchbill.base.background import in_background, wait_at_most
from watchbill.base.errors import NotFoundError, WatchbillError

if TYPE_CHECKING:
    from watchbill.agents.jobs.engine import Engine
    from watchbill.agents.runtime import Runtime

log = logging.getLogger(__name__)

Handler = Callable[["Runtime", UUID], Awaitable[None]]

_MODULES = ["tasks.running", "tasks.follow_up", "heartbeats.running", "workflows.running"]
"""Each has a map `JOBS`, from a kind of job to its handler."""

_BEAT_SECONDS = 3

_BEAT = """
WITH lapsed AS (DELETE FROM workers WHERE expires_at < now() - interval '1 day' AND owner <> %(owner)s)
INSERT INTO workers VALUES (%(owner)s, now() + interval '30 seconds')
ON CONFLICT (owner) DO UPDATE SET expires_at = excluded.expires_at
"""

# As with turns: a killed worker's advisory lock is free at once, and a hung one's row expires.
_LIVE = "SELECT owner FROM workers WHERE expires_at > now() AND NOT pg_try_advisory_xact_lock_shared(owner)"

_PRUNE = """
WITH old AS (SELECT now() - make_interval(days => %(days)s) AS cutoff), runs AS (
    DELETE FROM workflow_runs USING old WHERE created_at < cutoff AND (body ->> 'completed_at')::timestamptz < cutoff
)
DELETE FROM tasks USING old WHERE status IN ('complete', 'failed', 'cancelled')
    AND created_at < cutoff AND coalesce(completed_at, created_at) < cutoff
"""

_SECONDS_UNTIL = "SELECT %(due)s - extract(epoch FROM clock_timestamp())::float"


async def live_workers(runtime: "Runtime") -> set[int]:
    return {owner for (owner,) in await runtime.database.rows(_LIVE)}


@asynccontextmanager
async def working(runtime: "Runtime") -> AsyncIterator[None]:
    """Run unattended work for as long as the block does. At its end, running jobs get some time to finish."""
    module = await asyncio.to_thread(import_module, "watchbill.agents.jobs.engine")  # DBOS is slow to import.
    worker, settings = _Worker(runtime, module.Engine), runtime.settings.section(WorkSettings)
    engine = worker.engine
    async with AsyncExitStack() as stack:
        # It shows life until its drain is over, or other workers would take its jobs.
        await _despite_outages(worker.show_life)
        await stack.enter_async_context(in_background(_every_beat(worker.show_life)))
        stack.push_async_callback(engine.stop, settings.worker_drain_seconds)
        await _despite_outages(partial(engine.launch, settings.worker_concurrency))
        stack.callback(runtime.notices.on(module.QUEUED, engine.wake))
        await stack.enter_async_context(
            runtime.notices.following("outbox", partial(_despite_outages, engine.hand_over))
        )
        tidying = _every_beat(engine.forget_finished, beats=20), _every_beat(worker.prune, beats=1200)
        for chore in (_every_beat(worker.reap), worker.refill(), *tidying):
            await stack.enter_async_context(in_background(chore))
        yield


class _Worker:
    def __init__(self, runtime: "Runtime", engine: "type[Engine]") -> None:
        self.engine = engine(runtime.database, runtime.notices.owner, self._perform)
        self._runtime = runtime
        modules = [import_module(f"watchbill.agents.{name}") for name in _MODULES]
        self._handlers: dict[str, Handler] = {kind: run for module in modules for kind, run in module.JOBS.items()}
        self._finished = asyncio.Event()

    async def show_life(self) -> None:
        await self._runtime.database.rows(_BEAT, {"owner": self._runtime.notices.owner})

    async def reap(self) -> None:
        busy = await self.engine.busy_owners() - {self._runtime.notices.owner}
        if dead := busy and busy - await live_workers(self._runtime):
            await self.engine.take_from(dead)
        await self.engine.hand_over()  # In case the worker that took it up died.

    async def prune(self) -> None:
        """Forget the tasks and runs that ended long ago. Their messages stay."""
        days = self._runtime.settings.section(WorkSettings).task_retention_days
        await self._runtime.database.rows(_PRUNE, {"days": days})

    async def refill(self) -> None:
        """A job's place is free only once DBOS has stored its end, which it does not announce. So ask twice."""
        while await self._finished.wait():
            self._finished.clear()
            await asyncio.sleep(0.005)
            self.engine.wake()
            if not await wait_at_most(self._finished, 0.05):
                self.engine.wake()

    async def _sleep_until(self, due: float) -> None:
        """By the database's clock, which is the one that all machines share."""
        while True:
            ((seconds,),) = await self._runtime.database.rows(_SECONDS_UNTIL, {"due": due})
            if seconds < 0:
                return
            await asyncio.sleep(seconds + 0.001)

    async def _perform(self, kind: str, subject: UUID, due: float | None) -> None:
        async def handle() -> None:
            if due:
                await self._sleep_until(due)
            await self._handlers[kind](self._runtime, subject)

        try:
            with suppress(NotFoundError):  # Its subject was deleted.
                await _despite_outages(handle)
        except Exception:
            log.exception("The job %s of %s failed unexpectedly.", kind, subject)
        self._finished.set()


async def _despite_outages(work: Callable[[], Awaitable[None]]) -> None:
    """All that a worker does can be begun again, so that is its answer to a database that is away."""
    while True:
        try:
            return await work()
        except DatabaseError as error:
            log.warning("%s", error)
            await asyncio.sleep(0.5)


async def _every_beat(chore: Callable[[], Awaitable[None]], beats: int = 1) -> None:
    while True:
        try:
            await _despite_outages(chore)
        except WatchbillError as error:
            log.warning("%s", error)
        await asyncio.sleep(_BEAT_SECONDS * beats)
