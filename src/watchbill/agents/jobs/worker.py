"""A worker: it runs jobs, shows that it lives, and hands on the jobs of workers that do not."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING
from uuid import UUID

from watchbill.agents.catalogue.store import WrongKeyError
from watchbill.agents.database.connection import despite_outages
from watchbill.agents.database.notices import BEAT_SECONDS, EXPIRY
from watchbill.agents.jobs.settings import WorkSettings
from watchbill.agents.transcript import mend_transcripts
from watchbill.base.background import in_background, wait_at_most
from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.files import stored_key

if TYPE_CHECKING:
    from watchbill.agents.jobs.engine import Engine
    from watchbill.agents.runtime import Runtime

log = logging.getLogger(__name__)

Handler = Callable[["Runtime", UUID], Awaitable[None]]

_MODULES = ["tasks.running", "tasks.follow_up", "heartbeats.running", "workflows.running"]
"""Each has a map `JOBS`, from a kind of job to its handler."""

_MINUTE, _HOUR = 60, 3600
_LONGEST_SLEEP = 10  # The engine lets a timer out just before it is due, by a clock that may be a little ahead.

_BEAT = f"""
WITH lapsed AS (DELETE FROM workers WHERE expires_at < now() - interval '1 day' AND owner <> %(owner)s)
INSERT INTO workers VALUES (%(owner)s, {EXPIRY}, %(workspaces)s)
ON CONFLICT (owner) DO UPDATE SET expires_at = excluded.expires_at
"""

# As with turns: a killed worker's advisory lock is free at once, and a hung one's row expires.
_LIVE = "SELECT owner FROM workers WHERE expires_at > now() AND NOT pg_try_advisory_xact_lock_shared(owner)"

_APART = f"{_LIVE} AND workspaces <> (SELECT workspaces FROM workers WHERE owner = %(owner)s)"

_SECONDS_UNTIL = "SELECT %(due)s - extract(epoch FROM clock_timestamp())::float"
_SET_AGAIN = "SELECT enqueue(%(kind)s, %(subject)s, NULL, to_timestamp(%(due)s))"


async def live_workers(runtime: "Runtime") -> set[int]:
    return {owner for (owner,) in await runtime.database.rows(_LIVE)}


@asynccontextmanager
async def working(runtime: "Runtime") -> AsyncIterator[Callable[[], None]]:
    """Run unattended work while the block runs. Running jobs then get time to end: the function given cuts it short."""
    module = await asyncio.to_thread(import_module, "watchbill.agents.jobs.engine")  # DBOS is slow to import.
    worker, settings = _Worker(runtime, module.Engine), runtime.settings.section(WorkSettings)
    engine = worker.engine
    chores: dict[Callable[[], Awaitable[None]], int] = {
        worker.reap: BEAT_SECONDS,
        engine.forget_finished: _MINUTE,
        runtime.tasks.mend_timers: _MINUTE,
        runtime.heartbeats.mend_timers: _MINUTE,
        partial(runtime.tasks.store.prune, settings.task_retention_days): _HOUR,
        partial(mend_transcripts, runtime.database): _HOUR,
    }
    async with AsyncExitStack() as stack:
        # It shows life until its drain is over, or other workers would take its jobs.
        await despite_outages(worker.join)
        await stack.enter_async_context(in_background(_repeat(worker.show_life, BEAT_SECONDS)))
        stack.push_async_callback(engine.stop, settings.worker_drain_seconds)
        await despite_outages(partial(engine.launch, settings.worker_concurrency))
        stack.callback(runtime.notices.on(module.QUEUED, engine.wake))
        await stack.enter_async_context(runtime.notices.following("outbox", partial(despite_outages, engine.hand_over)))
        await stack.enter_async_context(in_background(worker.refill()))
        for chore, seconds in chores.items():
            await stack.enter_async_context(in_background(_repeat(chore, seconds)))
        yield engine.leave


class _Worker:
    def __init__(self, runtime: "Runtime", engine: "type[Engine]") -> None:
        self.engine = engine(runtime.database, runtime.notices.owner, self._perform)
        self._runtime = runtime
        modules = [import_module(f"watchbill.agents.{name}") for name in _MODULES]
        self._handlers: dict[str, Handler] = {kind: run for module in modules for kind, run in module.JOBS.items()}
        self._finished = asyncio.Event()
        folder = runtime.settings.workspaces
        volume = stored_key(folder / ".volume.id") if runtime.settings.database_url else ""
        self._row = {"owner": runtime.notices.owner, "workspaces": f"{folder} {volume}"}

    async def join(self) -> None:
        wrong_key = next(
            (error for error in self._runtime.catalogue.errors() if isinstance(error, WrongKeyError)), None
        )
        if wrong_key and await live_workers(self._runtime) - {self._row["owner"]}:  # It would fail their tasks.
            raise WatchbillError(f"This worker cannot join the others. {wrong_key.cause}", wrong_key.next_step)
        await self.show_life()
        if await self._runtime.database.rows(_APART, self._row):
            log.warning(
                "Another worker's workspaces are not those in %s, so a bot will find different files on each.\n"
                "Put them on a shared volume, at one path, and name it in WORKSPACE_BASE_DIR.",
                self._runtime.settings.workspaces,
            )

    async def show_life(self) -> None:
        await self._runtime.database.rows(_BEAT, self._row)

    async def reap(self) -> None:
        busy = await self.engine.busy_owners() - {self._runtime.notices.owner}
        dead = busy and busy - await live_workers(self._runtime)
        if await self._runtime.notices.is_steady() and dead:
            await self.engine.take_from(dead)
        await self.engine.hand_over()  # In case the worker that took it up died.

    async def refill(self) -> None:
        """A job's place is free only once DBOS has stored its end, which it does not announce. So ask twice."""
        while await self._finished.wait():
            self._finished.clear()
            await asyncio.sleep(0.005)
            self.engine.wake()
            if not await wait_at_most(self._finished, 0.05):
                self.engine.wake()

    async def _comes_soon(self, due: float) -> bool:
        """Wait for this time by the database's clock, which all machines share, unless that has been set back."""
        while True:
            ((seconds,),) = await self._runtime.database.rows(_SECONDS_UNTIL, {"due": due})
            if not 0 <= seconds <= _LONGEST_SLEEP:
                return bool(seconds < 0)
            await asyncio.sleep(seconds + 0.001)

    async def _perform(self, kind: str, subject: UUID, due: float | None) -> None:
        async def handle() -> None:
            if not due or await self._comes_soon(due):
                await self._handlers[kind](self._runtime, subject)
            else:  # Waiting here would take up a timer's place, and hold up the drain.
                await self._runtime.database.rows(_SET_AGAIN, {"kind": kind, "subject": subject, "due": due})

        try:
            with suppress(NotFoundError):  # Its subject was deleted.
                await despite_outages(handle)
        except Exception:
            log.exception("The job %s of %s failed unexpectedly.", kind, subject)
        self._finished.set()


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await despite_outages(chore)
        except WatchbillError as error:
            log.warning("%s", error)
        except Exception:
            log.exception("A worker's chore failed unexpectedly.")
        await asyncio.sleep(seconds)
