"""Statements on pooled connections. Each takes a connection only for as long as it runs."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, LiteralString

import psycopg
from psycopg_pool import AsyncConnectionPool

from watchbill.agents.database.embedded import embedded_postgres
from watchbill.agents.database.schema import migrate
from watchbill.base.errors import WatchbillError

logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # It warns of each try, and we of the outage.

Row = tuple[Any, ...]
Connection = psycopg.AsyncConnection[Row]


class DatabaseError(WatchbillError):
    http_status = 503

    def __init__(self, error: psycopg.Error) -> None:
        super().__init__(
            f"The database cannot be used: {str(error).strip().splitlines()[0].rstrip('.')}.",
            "Check that it is running and has pgvector, and that the setting DATABASE_URL is right or unset.",
        )


class Database:
    def __init__(self, conninfo: str) -> None:
        self.conninfo = conninfo
        # Left to retry for minutes, the pool backs off so far that it would stay empty long after an outage.
        self.pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            conninfo, min_size=1, max_size=8, timeout=15, reconnect_timeout=2, open=False, configure=_configure
        )

    async def connect(self) -> Connection:
        """A connection outside the pool, for what belongs to one: LISTEN, advisory locks, migration."""
        connection = await psycopg.AsyncConnection.connect(self.conninfo, connect_timeout=10)
        await _configure(connection)
        return connection

    async def rows(self, statement: LiteralString, values: Mapping[str, object] | None = None) -> list[Row]:
        """Run one statement, as its own transaction."""
        task = asyncio.current_task()
        assert task
        cancellations = task.cancelling()
        try:
            connection = await self.pool.getconn()
            try:
                if task.cancelling() > cancellations:
                    raise asyncio.CancelledError  # The pool loses one that arrives together with a connection.
                cursor = await connection.execute(statement, values)
                return await cursor.fetchall() if cursor.rownumber is not None else []
            finally:
                await self.pool.putconn(connection)
        except psycopg.OperationalError as error:
            raise DatabaseError(error) from error

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        """Several statements on one pooled connection."""
        try:
            async with self.pool.connection() as connection, connection.transaction():
                yield connection
        except psycopg.OperationalError as error:
            raise DatabaseError(error) from error


@asynccontextmanager
async def open_database(url: str, *, migrated: bool = True) -> AsyncIterator[Database]:
    """The database at this URL, or the embedded one if it is empty."""
    async with AsyncExitStack() as stack:
        # SQLAlchemy's URLs name a driver after the scheme.
        conninfo = re.sub(r"^(\w+)\+\w+:", r"\1:", url) or await stack.enter_async_context(embedded_postgres())
        database = Database(conninfo)
        try:
            async with await database.connect() as connection:
                if migrated:
                    await migrate(connection)
        except psycopg.ProgrammingError as error:
            if error.sqlstate is None:  # Its text quotes the URL, password and all.
                raise WatchbillError(
                    "The setting DATABASE_URL is not a PostgreSQL address.",
                    "Write it as postgresql://user:password@host/database.",
                ) from None
            raise DatabaseError(error) from error
        except psycopg.Error as error:
            raise DatabaseError(error) from error
        await stack.enter_async_context(database.pool)
        yield database


async def _configure(connection: Connection) -> None:
    await connection.set_autocommit(True)
    await connection.execute("SET search_path = watchbill, public; SET client_encoding = utf8; SET timezone = utc")
