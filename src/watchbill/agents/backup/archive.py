"""The archive's format: a gzipped tar of a manifest, a dump, and one folder for each of `roots`."""

import os
import shutil
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from watchbill.agents.settings import Settings
from watchbill.base.errors import ConflictError
from watchbill.base.home import home
from watchbill.base.shared_service import exclusively

FORMAT = "watchbill-backup"
VERSION = 1
MANIFEST = "manifest.json"
DUMP = "database.sql"


class Manifest(Struct):
    format: str
    version: int
    watchbill: str
    """The release that wrote it."""
    schema: int
    """The database's last migration."""
    postgres: int
    created_at: datetime
    workspaces: str
    """Where they were, since unfinished turns name their folder."""


def roots(settings: Settings) -> dict[str, Path]:
    """One may lie within another, and is then left out of the outer."""
    return {"home": home().resolve(), "config": settings.config, "workspaces": settings.workspaces}


def restore_mark() -> Path:
    """It holds the backup's manifest from a restore's first change to its last."""
    return home() / "restore.unfinished"


def refuse_half_restored() -> None:
    """Used as it is, such a home would get new keys, and run schedules without their files."""
    if restore_mark().exists():
        raise ConflictError(
            f"A restore into {home()} has not finished.", "Run `watchbill restore` again, with the same backup."
        )


@asynccontextmanager
async def scratch_folder(within: Path) -> AsyncIterator[Path]:
    """A private folder, for one process of this home at a time. Its name is fixed, so what a kill left is found."""
    folder = within / f".watchbill-scratch-{zlib.crc32(bytes(home().resolve())):x}"
    async with exclusively(home() / "backup.lock"):
        remove(folder)
        folder.mkdir(mode=0o700)
        try:
            yield folder
        except OSError as error:
            error.filename = error.filename or within  # A full disk's error names no file.
            raise
        finally:
            remove(folder)


def remove(scratch: Path) -> None:
    """Whatever is there. Workspaces hold read-only folders, such as Go's modules."""
    if scratch.is_symlink() or scratch.is_file():
        scratch.unlink()
    for folder, _, _ in os.walk(scratch):
        os.chmod(folder, 0o700)
    shutil.rmtree(scratch, ignore_errors=True)
