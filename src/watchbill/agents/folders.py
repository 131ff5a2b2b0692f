"""Where a bot's files are, and reading them for a prompt."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.settings import Settings
from watchbill.base.text import storable

MAX_FILE_BYTES = 16 * 2**20
"""Of a file that a tool or a route reads whole."""

_MOST_BYTES = 500_000


@contextmanager
def editing(path: Path) -> Iterator[None]:
    """Keep other turns, in any process, from changing a file between our reading and our writing it.

    The lock is on its folder, since each write replaces the file, and a lock file would litter a repo.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


@dataclass(frozen=True)
class Folders:
    root: Path
    """The workspace: the bot's own folder, or one that it shares. Tools also know it as `/workspace`."""
    own: Path

    @classmethod
    def of(cls, bot: Bot, settings: Settings) -> "Folders":
        """A bot is in the shared workspace that it names, or else in one that already has a folder for it."""
        shared = settings.workspaces / "shared"
        if bot.shared_workspace_id:
            own: Path | None = shared / bot.shared_workspace_id / "bots" / bot.id
        else:
            own = min(shared.glob(f"*/bots/{bot.id}"), default=None) if shared.exists() else None
        if own:
            return cls(own.parent.parent, own)
        alone = settings.workspaces / (bot.id if bot.id != shared.name else "shared bot")
        return cls(alone, alone)

    @property
    def is_shared(self) -> bool:
        return self.root != self.own

    @property
    def memory(self) -> Path:
        return self.own / "memory"

    def channel(self, channel_id: UUID) -> Path:
        return self.root / "channels" / str(channel_id)

    def as_named(self, path: Path) -> str:
        """The path as tools and prompts call it."""
        return f"/workspace/{path.relative_to(self.root).as_posix()}"

    def holds(self, path: Path) -> bool:
        """A bot can make links, so only a path without any counts as inside."""
        return path.is_relative_to(self.root) and os.path.realpath(path) == str(path)

    def read(self, path: Path) -> str:
        """A file's text; empty if it is missing, or no plain file of the workspace."""
        if not path.is_file() or not self.holds(path):
            return ""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return storable(file.read(_MOST_BYTES)).strip()

    def files(self, folder: Path, pattern: str) -> list[Path]:
        return sorted(path for path in folder.glob(pattern) if path.is_file() and self.holds(path))
