"""Making a backup, whether or not a server is running."""

import asyncio
import sqlite3
import tarfile
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import msgspec

from watchbill import __version__
from watchbill.agents.backup.archive import (
    DUMP,
    FORMAT,
    MANIFEST,
    VERSION,
    Manifest,
    refuse_half_restored,
    roots,
    scratch_folder,
)
from watchbill.agents.backup.dump import dump, major_version
from watchbill.agents.database.connection import open_database
from watchbill.agents.database.schema import migrate, stored_version
from watchbill.agents.settings import Settings
from watchbill.base.errors import ConflictError, NotFoundError, WatchbillError
from watchbill.base.files import replacing
from watchbill.base.home import cache

_OF_PROCESSES = ("postgres", "servers", "sandboxes", "logs", "fleet/running", "fleet/.parsed")
_BESIDE_FILES = (".lock", "-wal", "-shm")
_UNFINISHED = (".watchbill-draft-", ".watchbill-scratch-")
_QUICK_COMPRESSION = 3


async def back_up(settings: Settings, path: Path) -> Manifest:
    """The archive holds keys, and so is readable by its owner alone. It appears only when it is whole."""
    refuse_half_restored()
    path = path.resolve()
    if not path.parent.is_dir():
        raise NotFoundError(f"The folder {path.parent} does not exist.", "Create it, or name another.")
    async with scratch_folder(path.parent) as scratch:
        if path.exists():
            raise ConflictError(f"{path} already exists.", "Name a new file.")
        manifest = await _snapshot(settings, scratch)
        with replacing(path, mode=0o600) as file:
            await _pack(file, scratch, roots(settings))
    return manifest


async def _snapshot(settings: Settings, scratch: Path) -> Manifest:
    """A database is not migrated for this: a backup is what one makes before an upgrade, while the old server runs."""
    async with open_database(settings.database_url, migrated=False) as database, await database.connect() as connection:
        if not await stored_version(connection):
            await migrate(connection)
        versions = (VERSION, __version__, await stored_version(connection), await major_version(database))
        await dump(database, scratch / DUMP)
    manifest = Manifest(FORMAT, *versions, datetime.now(UTC), str(settings.workspaces))
    (scratch / MANIFEST).write_bytes(msgspec.json.encode(manifest))
    return manifest


async def _pack(file: BinaryIO, scratch: Path, folders: dict[str, Path]) -> None:
    """No thread does this, since none could be stopped by Ctrl-C."""
    left_out = {cache().resolve(), *folders.values(), *(folders["home"] / name for name in _OF_PROCESSES)}
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=_QUICK_COMPRESSION) as archive:
        for name in (MANIFEST, DUMP):
            archive.add(scratch / name, name)
        for part, folder in folders.items():
            for path in _walk(folder, left_out):
                if source := _as_kept(path, scratch) if part == "home" else path:
                    _add(archive, source, f"{part}/{path.relative_to(folder)}")
                await asyncio.sleep(0)


def _walk(folder: Path, left_out: set[Path]) -> Iterator[Path]:
    """Links are kept as links. What goes while we look is no part of the backup."""
    with suppress(FileNotFoundError):
        for path in sorted(set(folder.iterdir()) - left_out):
            if path.name.startswith(_UNFINISHED):
                continue
            yield path
            if path.is_dir() and not path.is_symlink():
                yield from _walk(path, left_out)


def _as_kept(path: Path, scratch: Path) -> Path | None:
    """A file of watchbill's own. A SQLite database may be in use, and so is copied by SQLite."""
    if path.name.endswith(_BESIDE_FILES):
        return None
    if path.suffix != ".db" or not path.is_file():
        return path
    (copy := scratch / "copy.db").unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(copy)) as still:
            live.backup(still)
    except sqlite3.OperationalError as error:
        raise WatchbillError(f"{path} could not be copied to {scratch.parent}: {error}.") from error
    except sqlite3.DatabaseError:  # It is damaged, or only named like one.
        return path
    return copy


def _add(archive: tarfile.TarFile, path: Path, name: str) -> None:
    with suppress(FileNotFoundError):
        if path.is_symlink() or path.is_dir():
            archive.add(path, name, recursive=False)
        elif path.is_file():
            with path.open("rb") as file:  # Its size is then that of what is read, even if it is replaced meanwhile.
                try:
                    archive.addfile(archive.gettarinfo(arcname=name, fileobj=file), file)
                except OSError as error:
                    if error.errno:
                        raise
                    raise ConflictError(f"{path} was cut short while it was read.", "Back up again.") from error
