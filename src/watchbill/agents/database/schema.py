"""Numbered migrations, each applied once. A released one is never edited."""

from pathlib import Path
from typing import Any

import psycopg

from watchbill.base.errors import WatchbillError

_MIGRATIONS = Path(__file__).with_name("migrations")

_PREPARE = """
SET LOCAL client_min_messages = warning;
SELECT pg_advisory_xact_lock(hashtext('watchbill'), 0);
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


async def migrate(connection: psycopg.AsyncConnection[tuple[Any, ...]]) -> None:
    """Bring the schema up to date in one transaction, one process at a time."""
    scripts = _scripts()
    async with connection.transaction():
        await connection.execute(_PREPARE)
        applied = {version async for (version,) in await connection.execute("SELECT version FROM migrations")}
        if applied - scripts.keys():
            raise WatchbillError(
                f"The database is at version {max(applied)}, and this release knows only {max(scripts)}.",
                "Upgrade watchbill. The database has not been touched.",
            )
        for version, path in scripts.items():
            if version not in applied:
                await connection.execute(path.read_bytes())
                await connection.execute("INSERT INTO migrations (version) VALUES (%s)", [version])
