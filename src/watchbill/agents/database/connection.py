"""Statements on pooled connections. Each takes a connection only for as long as it runs."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, LiteralString, TypeVar
from urllib.parse import quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.errors import ForeignKeyViolation, ReadOnlySqlTransaction
from psycopg_pool import AsyncConnectionPool, PoolTimeout

from watchbill.agents.database.embedded import embedded_postgres
from watchbill.agents.database.schema import Connection as Connection
from watchbill.agents.database.schema import migrate
from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.text import one_line

log = logging.getLogger(__name__)
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # It warns of each try, and we of the outage.

T = TypeVar("T")
Row = tuple[Any, ...]

RETRY_SECONDS = 0.5
_LONG_OUTAGE_SECONDS = 60

# Left alone, either end takes hours to notice that the other's machine is gone, and holds its locks meanwhile.
_WATCHFUL = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 25_000}
WATCH_ME = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_user_timeout = 25000"
_SESSION = f"""
{WATCH_ME}; SET client_encoding = utf8; SET timezone = utc;
SELECT set_config('search_path', concat_ws(
    ', ', 'watchbill, public', (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector')
), false)
"""

_REFUSALS = (psycopg.OperationalError, ReadOnlySqlTransaction, ForeignKeyViolation)
_TOO_LARGE = "54"  # The one class of operational errors that is the statement's own fault, and so never passes.
_PREAMBLE = re.compile(r"^connection (failed|is bad): ")
_REMEDIES = {
    "No space left": "Free some space on its disk.",
    "authentication failed|no password supplied|does not exist": "Correct the setting DATABASE_URL.",
    "pg_hba.conf": "Let this machine and user in, in the server's pg_hba.conf.",
    "permission denied for": "Make the user of DATABASE_URL the database's owner.",
    "too many|connection slots": "Raise its max_connections, or run fewer workers.",
    "": "Check that it is running and can be reached, and that the setting DATABASE_URL is right or unset.",
}


class DatabaseError(WatchbillError):
    """The database is away or cannot write. That may pass."""

    http_status = 503

    def __init__(self, error: psycopg.Error) -> None:
        text = one_line(_PREAMBLE.sub("", str(error)).partition("\n")[0])
        remedy = next(remedy for sign, remedy in _REMEDIES.items() if re.search(sign, text))
        super().__init__(f"The database cannot be used: {text.rstrip('.')}.", remedy)


class Database:
    def __init__(self, conninfo: str) -> None:
        self.conninfo = conninfo
        # Left to retry for minutes, the pool backs off so far that it would stay empty long after an outage.
        self.pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            conninfo, min_size=1, max_size=8, timeout=15, reconnect_timeout=2, open=False, configure=_configure
        )

    async def connect(self) -> Connection:
        """A connection outside the pool, for what belongs to one: LISTEN, advisory locks, migration."""
        connection = await psycopg.AsyncConnection.connect(self.conninfo)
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
        except _REFUSALS as error:
            raise await self._explained(error) from error

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        """Several statements on one pooled connection."""
        try:
            async with self.pool.connection() as connection, connection.transaction():
                yield connection
        except _REFUSALS as error:
            raise await self._explained(error) from error

    async def _explained(self, error: psycopg.Error) -> WatchbillError:
        if isinstance(error, ForeignKeyViolation):
            return NotFoundError("The channel, or whatever else this belongs to, has just been deleted.")
        if (error.sqlstate or "").startswith(_TOO_LARGE):
            return WatchbillError(f"That is more than the database can store: {error.diag.message_primary}.")
        if isinstance(error, PoolTimeout):  # The pool does not say why it has no connection.
            try:
                await (await self.connect()).close()
            except psycopg.OperationalError as reason:
                return DatabaseError(reason)
        return DatabaseError(error)


async def despite_outages(
    work: Callable[[], Awaitable[T]], overdue: Callable[[DatabaseError], None] = lambda _: None
) -> T:
    """Begin the work again until the database lets it end. `overdue` hears of each failure after the first minute."""
    first_failure = 0.0
    while True:
        try:
            return await work()
        except DatabaseError as error:
            log.warning("%s", error)
            first_failure = first_failure or time.monotonic()
            if time.monotonic() - first_failure >= _LONG_OUTAGE_SECONDS:
                overdue(error)
        await asyncio.sleep(RETRY_SECONDS)


@asynccontextmanager
async def open_database(url: str, *, migrated: bool = True) -> AsyncIterator[Database]:
    """The database at this URL, or the embedded one if it is empty."""
    async with AsyncExitStack() as stack:
        database = Database(_conninfo(url or await stack.enter_async_context(embedded_postgres())))
        try:
            async with await database.connect() as connection:
                if migrated:
                    await migrate(connection)
        except psycopg.Error as error:
            raise DatabaseError(error) from error
        await stack.enter_async_context(database.pool)
        yield database


def _conninfo(url: str) -> str:
    """SQLAlchemy's URLs name a driver after the scheme, and people paste passwords that hold `@` or `/`."""
    url = re.sub(r"^(\w+)\+\w+:", r"\1:", url)
    if parts := re.match(r"(\w+://[^:/@]*:)([^?]*)(@.*)", url):
        url = parts[1] + quote(unquote(parts[2]), safe="") + parts[3]
    try:
        return make_conninfo("", **_WATCHFUL | conninfo_to_dict(url))
    except (psycopg.ProgrammingError, UnicodeError):  # Its text quotes the URL, password and all.
        raise WatchbillError(
            "The setting DATABASE_URL is not a PostgreSQL address.",
            "Write it as postgresql://user:password@host/database.",
        ) from None


async def _configure(connection: Connection) -> None:
    await connection.set_autocommit(True)
    await connection.execute(_SESSION)
