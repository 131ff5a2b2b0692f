"""Our schemas out of and into a database, by PostgreSQL's own programs."""

import asyncio
import os
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from watchbill.agents.database.connection import Database
from watchbill.agents.database.embedded import MAJOR, postgres_programs
from watchbill.agents.database.schema import QUEUE_SCHEMA
from watchbill.base.errors import WatchbillError

_PORTABLE = ["--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces"]
_UNKNOWN_BEFORE_17 = b"SET transaction_timeout"


async def major_version(database: Database) -> int:
    [(number,)] = await database.rows("SELECT current_setting('server_version_num')::int / 10000")
    return int(number)


async def dump(database: Database, path: Path) -> None:
    """One snapshot, while others go on writing. It is plain SQL, which older servers can read too."""
    await _run(database, "pg_dump", [*_PORTABLE, f"--schema=(watchbill|{QUEUE_SCHEMA})", f"--file={path}"])
    with path.open("r+b") as file:
        if (place := file.read(2000).find(_UNKNOWN_BEFORE_17)) >= 0:
            os.pwrite(file.fileno(), b"-- ", place)


async def is_empty(database: Database) -> bool:
    return not await database.rows(f"SELECT FROM pg_namespace WHERE nspname IN ('watchbill', '{QUEUE_SCHEMA}')")


async def load(database: Database, path: Path) -> None:
    """All or nothing."""
    options = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"]
    await _run(database, "psql", [*options, f"--file={path}"])


async def _run(database: Database, program: str, arguments: list[str]) -> None:
    """The programs must be no older than the server. The password stays off the command line, which others can read."""
    programs = await postgres_programs(max(MAJOR, await major_version(database)))
    address = {name: str(value) for name, value in conninfo_to_dict(database.conninfo).items()}
    password = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    process = await asyncio.create_subprocess_exec(
        programs / program,
        *(f"--dbname={make_conninfo('', **address)}", "--no-password", *arguments),
        env=os.environ | password,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        _, errors = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise WatchbillError(errors.decode(errors="replace").strip().partition("\n")[0] or f"{program} failed.")
