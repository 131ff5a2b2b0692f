"""Our schemas out of and into a database, by PostgreSQL's own programs."""

import asyncio
import os
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from watchbill.agents.database.connection import Database
from watchbill.agents.database.embedded import postgres_programs
from watchbill.base.errors import WatchbillError

_PORTABLE = ["--no-owner", "--no-privileges", "--no-comments"]
_OURS = ["--schema=(watchbill|dbos)", "--extension=(vector|pg_trgm|uuid-ossp)"]


async def major_version(database: Database) -> int:
    [(number,)] = await database.rows("SELECT current_setting('server_version_num')::int / 10000")
    return int(number)


async def dump(database: Database, path: Path) -> None:
    """One snapshot, while others go on writing. It is left uncompressed, since the archive is."""
    await _run(database, "pg_dump", ["--format=custom", "--compress=0", *_OURS, f"--file={path}"])


async def is_empty(database: Database) -> bool:
    return not await database.rows("SELECT 1 FROM pg_namespace WHERE nspname IN ('watchbill', 'dbos')")


async def load(database: Database, path: Path) -> None:
    """All or nothing."""
    await _run(database, "pg_restore", ["--single-transaction", "--exit-on-error", str(path)])


async def _run(database: Database, program: str, arguments: list[str]) -> None:
    """The programs are of the server's own version. The password stays off the command line, which others can read."""
    programs = await postgres_programs(await major_version(database))
    address = {name: str(value) for name, value in conninfo_to_dict(database.conninfo).items()}
    password = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    process = await asyncio.create_subprocess_exec(
        programs / program,
        *(f"--dbname={make_conninfo('', **address)}", "--no-password", *_PORTABLE, *arguments),
        env=os.environ | password,
        stdin=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    _, errors = await process.communicate()
    if process.returncode:
        raise WatchbillError(errors.decode(errors="replace").strip().partition("\n")[0] or f"{program} failed.")
