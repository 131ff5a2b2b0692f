"""Several statements on one pooled connection."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import psycopg

from watchbill.agents.database.connection import Connection, Database, DatabaseError


@asynccontextmanager
async def transaction(database: Database) -> AsyncIterator[Connection]:
    try:
        async with database.pool.connection() as connection, connection.transaction():
            yield connection
    except psycopg.OperationalError as error:
        raise DatabaseError(error) from error
