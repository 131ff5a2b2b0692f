"""Restoring a backup. All is checked before anything is changed, nothing is overwritten, and it can be begun again."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from watchbill.agents.backup import dump
from watchbill.agents.backup.archive import (
    DUMP,
    Manifest,
    refuse_half_restored,
    remove,
    restore_mark,
    roots,
    scratch_folder,
)
from watchbill.agents.backup.unpacking import unpack
from watchbill.agents.database.connection import Database, open_database
from watchbill.agents.database.schema import make_fit, migrate
from watchbill.agents.settings import Settings
from watchbill.base.errors import ConflictError, WatchbillError
from watchbill.base.files import write_atomic
from watchbill.base.home import default_config, home

_ELSEWHERE = "Restore into an empty home: set WATCHBILL_HOME to a new folder."

_FOLLOW_WORKSPACES = """
UPDATE turns
SET request = request || jsonb_build_object('cwd', %(new)s || substr(request ->> 'cwd', length(%(old)s) + 1))
WHERE status IN ('queued', 'running') AND starts_with(request ->> 'cwd', %(old)s)
"""


async def restore(path: Path, config: Path | None = None) -> Manifest:
    """A `.env` that is already in the config folder stays, so that it can name a new database."""
    async with scratch_folder(home()) as staged:
        manifest = await unpack(path, staged)
        mark, identity = restore_mark(), msgspec.json.encode(manifest)
        if not (resuming := mark.exists() and mark.read_bytes() == identity):
            refuse_half_restored()
        settings = _settings(staged / "config", (config or default_config()).resolve())
        moves = _moves(staged, roots(settings), resuming=resuming)
        async with open_database(settings.database_url, migrated=False) as database:
            if await dump.is_empty(database):
                await _load(database, staged / DUMP, identity)
            elif not resuming:
                advice = "Set DATABASE_URL to an empty database." if settings.database_url else _ELSEWHERE
                raise ConflictError("The database has been used, and would be lost.", advice)
            for target, source in moves.items():
                _move(source, target)
            async with await database.connect() as connection:
                await migrate(connection)
            folders = {"old": f"{manifest.workspaces}/", "new": f"{settings.workspaces}/"}
            await database.rows(_FOLLOW_WORKSPACES, folders)
        os.sync()
        mark.unlink()
    return manifest


async def _load(database: Database, path: Path, identity: bytes) -> None:
    async with await database.connect() as connection:
        await make_fit(connection)
    write_atomic(restore_mark(), identity)
    try:
        await dump.load(database, path)
    except WatchbillError as error:
        if await dump.is_empty(database):  # The loader of a restore that was killed may have got there first.
            restore_mark().unlink()
        raise WatchbillError(f"The database did not take the backup: {error.cause}", "Nothing was changed.") from error


def _settings(staged: Path, config: Path) -> Settings:
    """As they will be once the files are in place."""
    staged.mkdir(exist_ok=True)
    own, restored = config / ".env", staged / ".env"
    if not own.exists():
        return Settings.load(staged).model_copy(update={"config": config})
    if restored.exists() and filecmp.cmp(own, restored, shallow=False):
        restored.unlink()
    elif restored.exists():
        restored.rename(staged / ".env.restored")
    return Settings.load(config)


def _moves(staged: Path, folders: dict[str, Path], *, resuming: bool) -> dict[Path, Path]:
    """What goes to each place. The roots are made first, so that one within another is merged with it."""
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    moves: dict[Path, Path] = {}
    for part, folder in folders.items():
        for source, target in _pairs(staged / part, folder):
            if os.path.lexists(target):
                if not resuming:
                    raise ConflictError(f"{target} exists, and would be lost.", _ELSEWHERE)
            elif moves.setdefault(target, source) != source:
                advice = "Give --config and WORKSPACE_BASE_DIR folders outside the home, as they were."
                raise ConflictError(f"The backup has two files for {target}.", advice)
    return moves


def _move(source: Path, target: Path) -> None:
    """To another disk this is a copy, and the target appears only once that is whole."""
    with suppress(OSError):
        source.rename(target)
        return
    remove(copy := target.with_name(".watchbill-scratch-copy"))
    try:
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, copy, symlinks=True)
        else:
            shutil.copy2(source, copy, follow_symlinks=False)
    except shutil.Error as error:  # It lists each file that failed.
        _, _, reason = error.args[0][0]
        raise WatchbillError(f"{target} could not be copied: {reason}.", "Mend that, and restore again.") from error
    copy.rename(target)


def _pairs(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    if source.is_dir() and not source.is_symlink() and target.is_dir():
        for child in source.iterdir():
            yield from _pairs(child, target / child.name)
    elif os.path.lexists(source):
        yield source, target
