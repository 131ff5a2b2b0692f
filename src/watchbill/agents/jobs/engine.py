"""The only module that knows DBOS, which queues jobs, times them, and gives each to one worker.

DBOS runs on threads of its own, and each job's handler runs on the runtime's event loop.
"""

import asyncio
import concurrent.futures
import getpass
import logging
import math
import time
from collections.abc import Callable, Coroutine
from functools import partial
from uuid import UUID

import psycopg
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from watchbill.agents.database.connection import RETRY_SECONDS, WATCH_ME, Database, DatabaseError
from watchbill.agents.database.notices import notify
from watchbill.agents.database.schema import QUEUE_SCHEMA
from watchbill.base.errors import WatchbillError

log = logging.getLogger(__name__)

Perform = Callable[[str, UUID, float | None], Coroutine[None, None, None]]
"""Takes a job's kind, its subject and, for a timer, when it is due in seconds since the epoch."""

QUEUED = "jobs_queued"

_NAME = "watchbill"
_VERSION = "1"  # Jobs record no steps, so any release can run any other's. A new value would strand them.
_WORK, _TIMERS = "work", "timers"
_TIMERS_AT_ONCE = 64
_PATIENCE_SECONDS = 10

# DBOS looks at delays once a second, and at queues once a second. A timer is let out early, and waits out the rest.
_HAND_OVER = f"""
WITH taken AS (DELETE FROM outbox WHERE id IN (SELECT id FROM outbox FOR UPDATE SKIP LOCKED) RETURNING *)
SELECT {QUEUE_SCHEMA}.enqueue_workflow(
    'job', CASE WHEN due IS NULL THEN '{_WORK}' ELSE '{_TIMERS}' END,
    ARRAY[to_json(kind), to_json(subject), coalesce(to_json(extract(epoch FROM due)), 'null')],
    workflow_id => lpad(id::text, 15, '0') || '-' || gen_random_uuid(), app_version => '{_VERSION}',
    application_name => '{_NAME}', queue_partition_key => lane::text,
    delay_until_epoch_ms => CASE WHEN due > now() + '2.5 s' THEN (extract(epoch FROM due) * 1000)::bigint - 2500 END
), {notify(QUEUED, "CASE WHEN due IS NULL THEN '' ELSE 'timer' END")}
FROM taken
"""

_BUSY = f"SELECT DISTINCT executor_id::bigint FROM {QUEUE_SCHEMA}.workflow_status WHERE status = 'PENDING'"


class Engine:
    def __init__(self, database: Database, owner: int, perform: Perform) -> None:
        self._database = database
        self._owner = owner
        self._perform = perform
        self._loop = asyncio.get_running_loop()
        self._running: set[concurrent.futures.Future[None]] = set()
        self._draining = self._left = False

    async def launch(self, concurrency: int) -> None:
        """DBOS is a singleton, so a process has one engine at a time."""
        await _in_thread(partial(self._launch, concurrency))

    async def stop(self, drain_seconds: float) -> None:
        """Take no more jobs, and leave those that outlast the drain for another worker."""
        if self._running:
            log.info("Running tasks get %g seconds to end. Ctrl-C leaves them for the next start.", drain_seconds)
        self._draining = True
        seconds = math.ceil(drain_seconds) if self._running else 0
        await _in_thread(partial(DBOS.destroy, destroy_registry=True, workflow_completion_timeout_sec=seconds))
        self.leave()

    def leave(self) -> None:
        """Drop the running jobs at once. Another worker, or the next start, goes on with them."""
        self._left = True
        for job in list(self._running):
            job.cancel()

    def wake(self, detail: str = "") -> None:
        DBOS.wake_queue(_TIMERS if detail else _WORK)

    async def hand_over(self) -> None:
        """Move the outbox into the queues."""
        await self._database.rows(_HAND_OVER)

    async def busy_owners(self) -> set[int]:
        return {owner for (owner,) in await self._database.rows(_BUSY)}

    async def take_from(self, owners: set[int]) -> None:
        """Put these workers' jobs back in the queues."""
        await _in_thread(partial(DBOS.recover_workflows, list(map(str, owners))))
        self.wake()
        self.wake("timer")

    async def forget_finished(self) -> None:
        def forget() -> None:
            while done := DBOS.list_workflows(status="SUCCESS", limit=1000, load_input=False, load_output=False):
                DBOS.delete_workflows([job.workflow_id for job in done])

        await _in_thread(forget)

    def _launch(self, concurrency: int) -> None:
        logging.getLogger("dbos").disabled = True  # It logs a traceback for each try while the database is away.
        DBOS.destroy(destroy_registry=True)  # What a launch that failed has left.
        url = _url(self._database.conninfo)
        DBOS.migrate(url, schema=QUEUE_SCHEMA)
        client = DBOSClient(
            system_database_url=url,
            dbos_system_schema=QUEUE_SCHEMA,
            application_name=_NAME,
            retry_connection_errors=False,
        )
        try:  # Queues that are registered after the launch are served only a second later.
            client.register_queue(_WORK, worker_concurrency=concurrency, partition_concurrency=1)
            client.register_queue(_TIMERS, worker_concurrency=_TIMERS_AT_ONCE)
        finally:
            client.destroy()
        DBOS(
            config={
                "name": _NAME,
                "system_database_url": url,
                "dbos_system_schema": QUEUE_SCHEMA,
                "db_engine_kwargs": {"creator": self._connect},
                "run_migrations": False,
                "executor_id": str(self._owner),
                "application_version": _VERSION,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "notification_listener_polling_interval_sec": 0.1,  # It has nothing to poll, but an exit waits for it.
                "sys_db_pool_size": 5,
                "sys_db_idle_transaction_timeout_sec": 10,  # How long a paused worker can keep a row locked.
            }
        )
        DBOS.workflow(name="job", max_recovery_attempts=None)(lambda *job: self._run(*job))
        DBOS.launch()
        self.wake()
        self.wake("timer")

    def _connect(self) -> psycopg.Connection:
        """DBOS doubles its wait after each failure, up to a minute, and never gives up. So the waiting is done here."""
        while True:
            try:
                connection = psycopg.connect(self._database.conninfo)
                connection.execute(WATCH_ME)
                connection.commit()
                return connection
            except psycopg.OperationalError as error:
                if self._draining:
                    raise DatabaseError(error) from error
                time.sleep(RETRY_SECONDS)

    def _run(self, kind: str, subject: str, due: float | None) -> None:
        if self._left:
            raise asyncio.CancelledError
        job = asyncio.run_coroutine_threadsafe(self._perform(kind, UUID(subject), due), self._loop)
        self._running.add(job)
        try:
            job.result()
        except concurrent.futures.CancelledError:
            raise asyncio.CancelledError from None  # DBOS records an `Exception` as the job's end, and this is none.
        finally:
            self._running.discard(job)


async def _in_thread(call: Callable[[], object]) -> None:
    """A thread cannot be cancelled, so it is waited for even then: DBOS must not be stopped under it."""
    thread = asyncio.ensure_future(asyncio.to_thread(call))
    try:
        await asyncio.shield(thread)
    except asyncio.CancelledError:
        await asyncio.wait([thread], timeout=_PATIENCE_SECONDS)
        raise
    except DBAPIError as error:
        if isinstance(error.orig, psycopg.OperationalError):
            raise DatabaseError(error.orig) from error
        cause = f"The queue cannot be used: {str(error.orig).splitlines()[0]}."
        raise WatchbillError(cause, f"The database's user must own the schema {QUEUE_SCHEMA}.") from error


def _url(conninfo: str) -> str:
    parts = {name: str(value) for name, value in conninfo_to_dict(conninfo).items()}
    name = parts.pop("dbname", "") or parts.get("user") or getpass.getuser()
    url = URL.create("postgresql", parts.pop("user", None), parts.pop("password", None), database=name, query=parts)
    return url.render_as_string(hide_password=False)
