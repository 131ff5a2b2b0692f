"""One connection for each process, which hears what others announce, and whose lock shows that the process lives."""

import asyncio
import math
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from typing import LiteralString, TypeVar

import psycopg

from watchbill.agents.database.connection import RETRY_SECONDS, Connection, Database, DatabaseError, despite_outages
from watchbill.base.background import in_background, wait_at_most

T = TypeVar("T")

BEAT_SECONDS = 3
"""How often a process renews what it owns, and looks for what others have dropped."""
EXPIRY = "now() + interval '30 seconds'"

_LONGEST_GAP = timedelta(seconds=20)
_GRACE_SECONDS = BEAT_SECONDS + 1


def notify(topic: LiteralString, detail: LiteralString = "''") -> LiteralString:
    """An SQL expression that announces the topic when its transaction commits. `detail` is an expression too."""
    return f"pg_notify('watchbill', '{topic}:' || {detail})"


class Notices:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listeners: dict[str, list[Callable[[str], None]]] = defaultdict(list)
        self.owner = secrets.randbits(63)
        """The key of this process's advisory lock. Whoever can take it knows that the process is gone."""
        self._last_asked: datetime | None = None
        self._steady_from = 0.0

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        try:
            connection = await self._connect()
        except psycopg.OperationalError as error:
            raise DatabaseError(error) from error
        async with in_background(self._listen(connection)):
            yield

    async def is_steady(self) -> bool:
        """Whether a process that has lost its lock, or let its rows expire, may be taken for dead. Ask on each beat.

        An outage, a suspended machine and a jump of the clock do that to the living too, so they get a beat to recover.
        """
        [(now,)] = await self._database.rows("SELECT now()")
        if now - (self._last_asked or now) > _LONGEST_GAP:
            self._steady_from = max(self._steady_from, time.monotonic() + _GRACE_SECONDS)
        self._last_asked = now
        return time.monotonic() >= self._steady_from

    def on(self, topic: str, listener: Callable[[str], None]) -> Callable[[], None]:
        """Call back with each notice's detail, and with "" when notices may have been missed. Gives the way to stop."""
        self._listeners[topic].append(listener)
        return lambda: self._listeners[topic].remove(listener)

    async def until(
        self, topic: str, detail: str, probe: Callable[[], Awaitable[T | None]], *, every: float | None = None
    ) -> T:
        """The first answer of `probe`, which is asked now, after each notice with this detail, and `every` so often."""
        news = asyncio.Event()
        stop = self.on(topic, lambda heard: news.set() if heard in (detail, "") else None)
        try:
            while (found := await despite_outages(probe)) is None:
                await wait_at_most(news, every)
                news.clear()
            return found
        finally:
            stop()

    @asynccontextmanager
    async def following(self, topic: str, load: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """Call `load` now, and again after each notice, one call at a time."""
        stale = asyncio.Event()

        async def follow() -> None:
            while await stale.wait():
                stale.clear()
                await despite_outages(load)

        stop = self.on(topic, lambda _: stale.set())
        try:
            await load()
            async with in_background(follow()):
                yield
        finally:
            stop()

    async def _connect(self) -> Connection:
        connection = await self._database.connect()
        await connection.execute("SELECT pg_advisory_lock(%s)", [self.owner])
        await connection.execute("LISTEN watchbill")
        return connection

    async def _listen(self, connection: Connection) -> None:
        while True:
            with suppress(psycopg.OperationalError):
                if connection.closed:
                    self._steady_from = math.inf
                    await asyncio.sleep(RETRY_SECONDS)
                    connection = await self._connect()
                    self._steady_from = time.monotonic() + _GRACE_SECONDS
                    await self._database.pool.check()  # Whatever broke this connection broke the pool's too.
                    for topic in list(self._listeners):
                        self._tell(topic, "")
                try:
                    async for notice in connection.notifies():
                        self._tell(*notice.payload.partition(":")[::2])
                finally:
                    await connection.close()

    def _tell(self, topic: str, detail: str) -> None:
        for listener in list(self._listeners.get(topic, ())):
            listener(detail)
