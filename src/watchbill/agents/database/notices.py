"""One connection for each process, which hears what others announce, and whose lock shows that the process lives."""

import asyncio
import logging
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import LiteralString, TypeVar

import psycopg

from watchbill.agents.database.connection import Connection, Database, DatabaseError
from watchbill.base.background import in_background, wait_at_most

log = logging.getLogger(__name__)

T = TypeVar("T")


def notify(topic: LiteralString, detail: LiteralString = "''") -> LiteralString:
    """An SQL expression that announces the topic when its transaction commits. `detail` is an expression too."""
    return f"pg_notify('watchbill', '{topic}:' || {detail})"


class Notices:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listeners: dict[str, list[Callable[[str], None]]] = defaultdict(list)
        self.owner = secrets.randbits(63)
        """The key of this process's advisory lock. Whoever can take it knows that the process is gone."""

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        try:
            connection = await self._connect()
        except psycopg.OperationalError as error:
            raise DatabaseError(error) from error
        async with in_background(self._listen(connection)):
            yield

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
            while (found := await probe()) is None:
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
                try:
                    await load()
                except DatabaseError as error:
                    log.warning("%s", error)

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
                    await asyncio.sleep(0.5)
                    connection = await self._connect()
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
