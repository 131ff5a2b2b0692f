"""What a database must offer, and numbered migrations, each applied once. A released one is never edited."""

from pathlib import Path
from typing import Any

import psycopg

from watchbill.base.errors import LaterReleaseError, WatchbillError

Connection = psycopg.AsyncConnection[tuple[Any, ...]]

QUEUE_SCHEMA = "watchbill_queue"
"""DBOS's tables. Under its default name they would be shared with any application of the user's that is built on it."""

_MIGRATIONS = Path(__file__).with_name("migrations")

_FITNESS = """
SELECT current_database(), current_setting('server_encoding'), (
    SELECT string_to_array(coalesce(installed_version, default_version), '.')::int[] >= '{0,7}'
    FROM pg_available_extensions WHERE name = 'vector'
)
"""

_PREPARE = """
CREATE SCHEMA IF NOT EXISTS watchbill;
CREATE TABLE IF NOT EXISTS watchbill.migrations (
    version int PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
)
"""


def _scripts() -> dict[int, Path]:
    return {int(path.name.partition("_")[0]): path for path in sorted(_MIGRATIONS.glob("*.sql"))}


def newest_version() -> int:
    return max(_scripts())


async def stored_version(connection: Connection) -> int:
    """The last migration that was applied, or 0."""
    [(exists,)] = await (await connection.execute("SELECT to_regclass('watchbill.migrations')")).fetchall()
    latest = "SELECT coalesce(max(version), 0) FROM watchbill.migrations"
    return int((await (await connection.execute(latest)).fetchall())[0][0]) if exists else 0


async def migrate(connection: Connection) -> None:
    """Bring the schema up to date in one transaction, one process at a time."""
    async with connection.transaction():
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext('watchbill'), 0)")
        if (stored := await stored_version(connection)) > newest_version():
            raise LaterReleaseError(f"The database, which is at version {stored},")
        if not stored:
            await make_fit(connection)
            await connection.execute(_PREPARE)
        for version, path in _scripts().items():
            if version > stored:
                await connection.execute(path.read_bytes())
                await connection.execute("INSERT INTO migrations (version) VALUES (%s)", [version])


async def make_fit(connection: Connection) -> None:
    """Give a new database pgvector, or say what its administrator must do."""
    [(name, encoding, has_vector)] = await (await connection.execute(_FITNESS)).fetchall()
    if encoding != "UTF8":
        raise WatchbillError(
            f"The database {name} is in {encoding}, which cannot hold all text.",
            "Make another, with `createdb --encoding=UTF8 --template=template0`.",
        )
    if not has_vector:
        raise WatchbillError(
            "The database's server lacks the extension pgvector, in version 0.7 or later.",
            f"Install it there. Debian's package is postgresql-{connection.info.server_version // 10_000}-pgvector.",
        )
    try:
        await connection.execute("CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public")
    except psycopg.errors.InsufficientPrivilege:
        raise WatchbillError(
            f"The user {connection.info.user} may not add pgvector to the database {name}.",
            "Have a superuser run `CREATE EXTENSION vector` in it, once.",
        ) from None
