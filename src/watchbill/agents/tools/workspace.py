"""The folder that a bot works in, and what in it the bot may not touch."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from watchbill.agents.catalogue.bot import Bot, WorkspaceOptions
from watchbill.agents.folders import Folders
from watchbill.agents.settings import Settings
from watchbill.base.errors import WatchbillError
from watchbill.base.home import cache, home

PROTECTED = (
    ".git",
    ".seedrop",
    ".claude",
    ".codex",
    ".gemini",
    ".opencode",
    ".cursor",
    ".factory",
    ".pi",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
)
"""Read-only, because other programs run what these name, or believe what they say."""


@dataclass
class Workspace:
    root: Path
    base: Path
    """Where relative paths start."""
    options: WorkspaceOptions
    settings: Settings
    hide_secrets: Callable[[str], str]
    neighbours: Path | None = None
    """The folder in which other bots have theirs, if this one may not enter them."""
    off_limits: list[Path] = field(default_factory=list)
    """More paths that commands see read-only, such as those that another agent has leased."""
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    """Those that the turn may read. Commands get them as environment variables."""

    @classmethod
    def open(cls, folder: str | Path, bot: Bot, settings: Settings, hide_secrets: Callable[[str], str]) -> "Workspace":
        """`folder` is the bot's own, or a repo."""
        base, folders = Path(folder), Folders.of(bot, settings)
        if base.resolve() == settings.config:
            raise WatchbillError(
                f"A bot may not work in the config folder {base}, since what it wrote there would run unsandboxed.",
                "Keep the config in a folder of its own, which may be inside this one.",
            )
        base.mkdir(parents=True, exist_ok=True)
        if base != folders.own or not folders.is_shared:
            return cls(base.resolve(), base.resolve(), bot.workspace, settings, hide_secrets)
        neighbours = None if bot.cross_workspace_access else base.parent
        return cls(folders.root.resolve(), base, bot.workspace, settings, hide_secrets, neighbours)

    def hidden(self) -> list[Path]:
        """watchbill's own folders, where the workspace happens to hold them."""
        folders = (home().resolve(), cache().resolve(), self.settings.config)
        return [folder for folder in folders if folder != self.root and folder.is_relative_to(self.root)]

    def protected(self) -> list[Path]:
        """What may be read but not changed or created: the protected names, and folders of Python that we load."""
        settings = self.settings
        own = [*settings.folders(settings.tool_dirs), *settings.folders(settings.integration_dirs)]
        within = [path for path in map(Path.resolve, own) if path.is_relative_to(self.root)]
        return [*(self.root / name for name in PROTECTED), *within]

    def resolve(self, name: str, *, write: bool = False, follow: bool = True) -> Path:
        """The real path of a name in the workspace. Without `follow`, a final symlink is meant itself."""
        given = self.base / name
        if given.is_relative_to("/workspace") and not given.is_relative_to(self.root):
            given = self.root / given.relative_to("/workspace")
        if follow or not given.is_symlink():
            path = Path(os.path.realpath(given))
        else:
            path = Path(os.path.realpath(given.parent), given.name)
        if not path.is_relative_to(self.root) or any(map(path.is_relative_to, self.hidden())):
            raise WatchbillError(f"{name} is outside the workspace.", "Use a path relative to it, such as README.md.")
        if self.neighbours and self.neighbours in path.parents and not path.is_relative_to(self.base):
            raise WatchbillError(f"{name} is another bot's.")
        if write and self._is_protected(path):
            raise WatchbillError(f"{name} is read-only.")
        return path

    def _is_protected(self, path: Path) -> bool:
        if any(part.casefold() in PROTECTED for part in path.relative_to(self.root).parts):
            return True
        return any(path.is_relative_to(place.resolve()) for place in self.protected())
