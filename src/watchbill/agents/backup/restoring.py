"""Restoring a backup. Everything is checked before anything is changed, and nothing is ever overwritten."""

import asyncio
import gzip
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from watchbill.agents.backup import dump
from watchbill.agents.backup.archive import DUMP, FORMAT, MANIFEST, VERSION, Manifest, roots
from watchbill.agents.database.connection import open_database
from watchbill.agents.database.schema import migrate, newest_version
from watchbill.agents.settings import Settings
from watchbill.base.errors import ConflictError, WatchbillError
from watchbill.base.home import default_config, home

_ELSEWHERE = "Restore into an empty home: set WATCHBILL_HOME to a new folder."

_FOLLOW_WORKSPACES = """
UPDATE turns
SET request = request || jsonb_build_object('cwd', %(new)s || substr(request ->> 'cwd', length(%(old)s) + 1))
WHERE status IN ('queued', 'running') AND starts_with(request ->> 'cwd', %(old)s)
"""


class _Versioned(msgspec.Struct):
    format: str
    version: int


async def restore(path: Path, config: Path | None = None) -> Manifest:
    """A `.env` that is already in the config folder stays, so that it can name a new database."""
    with TemporaryDirectory(prefix=".restore-", dir=home()) as name:
        staged = Path(name)
        manifest = await asyncio.to_thread(_unpack, path, staged)
        settings = _settings(staged / "config", (config or default_config()).resolve())
        moves = _moves(staged, roots(settings))
        async with open_database(settings.database_url, migrated=False) as database:
            if not await dump.is_empty(database):
                advice = "Set DATABASE_URL to an empty database." if settings.database_url else _ELSEWHERE
                raise ConflictError("The database has been used, and would be lost.", advice)
            if await dump.major_version(database) < manifest.postgres:
                raise WatchbillError(f"This backup needs PostgreSQL {manifest.postgres} or later.", "Use a newer one.")
            await dump.load(database, staged / DUMP)
            for target, source in moves.items():
                shutil.move(source, target)
            async with await database.connect() as connection:
                await migrate(connection)
            await database.rows(
                _FOLLOW_WORKSPACES, {"old": f"{manifest.workspaces}/", "new": f"{settings.workspaces}/"}
            )
    return manifest


def _unpack(path: Path, folder: Path) -> Manifest:
    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            first = archive.next()
            file = archive.extractfile(first) if first and first.name == MANIFEST else None
            manifest = _manifest(path, file.read() if file else b"")
            # The stricter filter would refuse a virtual environment's links. This one keeps every write in the folder.
            archive.extractall(folder, iter(archive.next, None), filter=_as_ours)
            stream.read()  # The checksum comes last.
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, msgspec.MsgspecError) as error:
        raise WatchbillError(f"{path} is not a whole watchbill backup: {error}.", "Nothing was changed.") from error
    return manifest


def _manifest(path: Path, data: bytes) -> Manifest:
    header = msgspec.json.decode(data, type=_Versioned) if data else None
    if not header or header.format != FORMAT:
        raise tarfile.ReadError("it has no manifest")
    if header.version > VERSION or (manifest := msgspec.json.decode(data, type=Manifest)).schema > newest_version():
        raise WatchbillError(f"{path} is from a newer release.", "Upgrade watchbill. Nothing was changed.")
    return manifest


def _as_ours(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
    owner = {"uid": os.getuid(), "gid": os.getgid(), "uname": "", "gname": ""}
    return tarfile.tar_filter(member, folder).replace(**owner)  # type: ignore[arg-type]


def _settings(staged: Path, config: Path) -> Settings:
    """As they will be once the files are in place."""
    staged.mkdir(exist_ok=True)
    if not (config / ".env").exists():
        return Settings.load(staged).model_copy(update={"config": config})
    if (staged / ".env").exists():
        (staged / ".env").rename(staged / ".env.restored")
    return Settings.load(config)


def _moves(staged: Path, folders: dict[str, Path]) -> dict[Path, Path]:
    """What goes to each place. The roots are made first, so that one within another is merged with it."""
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    moves: dict[Path, Path] = {}
    for part, folder in folders.items():
        for source, target in _pairs(staged / part, folder):
            if os.path.lexists(target):
                raise ConflictError(f"{target} exists, and would be lost.", _ELSEWHERE)
            if moves.setdefault(target, source) != source:
                advice = "Give --config and WORKSPACE_BASE_DIR folders outside the home, as they were."
                raise ConflictError(f"The backup has two files for {target}.", advice)
    return moves


def _pairs(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    if source.is_dir() and not source.is_symlink() and target.is_dir():
        for child in source.iterdir():
            yield from _pairs(child, target / child.name)
    elif os.path.lexists(source):
        yield source, target
