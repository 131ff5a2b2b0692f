"""A working folder: where its `.seedrop/` files lie, and which paths are inside it."""

import os
from pathlib import Path
from typing import NamedTuple

from watchbill.base.files import write_atomic
from watchbill.base.text import storable
from watchbill.coord.errors import InvalidError

FOLDER = ".seedrop"

_GITIGNORE = b"""\
# What is volatile, or rebuilt. The policy, knowledge, handoffs, runs and tasks are yours to commit.
/.gitignore
/id/
/space/
/view/AGENTS.md
/view/audit.json
/view/manifest.json
/view/manifest.stamps
/view/signals/
/view/signals-archive.json
*.lock
.*.tmp
"""


class Workspace(NamedTuple):
    """Git's own files tell worktrees apart, so that the hook before an edit starts no process."""

    root: Path
    main: Path
    """The same folder in the repo's main worktree, which holds what all worktrees share."""
    worktree: str | None
    """Git's name for a linked worktree."""
    base: Path
    """Where relative paths start."""

    @classmethod
    def at(cls, root: Path, *, shared: bool = True) -> "Workspace":
        root = Path(os.path.realpath(root.expanduser()))
        top = _top_of(root)
        if not (shared and top and (top / ".git").is_file()):
            return cls(root, root, None, root)
        private = top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
        if not (private / "commondir").is_file():  # A submodule is a repo of its own.
            return cls(root, root, None, root)
        common = (private / (private / "commondir").read_text().strip()).resolve()
        main_top = common.parent if common.name == ".git" else common
        return cls(root, main_top / root.relative_to(top), private.name, root)

    @classmethod
    def around(cls, start: Path, *, shared: bool = True) -> "Workspace":
        """The nearest folder at or above `start`, short of the home folder, that is a repo or has a `.seedrop/`."""
        base, home = Path(os.path.realpath(start)), Path.home().resolve()
        for folder in (base, *base.parents):
            if folder == home:
                break
            if os.path.isdir(folder / FOLDER) or os.path.exists(folder / ".git"):
                return cls.at(folder, shared=shared)._replace(base=base)
        return cls.at(base, shared=shared)

    def sharers(self) -> set[Path]:
        """This same folder in each worktree of the repo."""
        roots = {self.root, self.main}
        if top := _top_of(self.main):
            for link in top.glob(".git/worktrees/*/gitdir"):
                roots.add((link.parent / os.fsdecode(link.read_bytes()).strip()).parent / self.main.relative_to(top))
        return roots

    @property
    def is_project(self) -> bool:
        """The home folder and `/` hold too much to be one."""
        return self.root not in (Path.home().resolve(), self.root.parent)

    def check_project(self, next_step: str) -> None:
        if not self.is_project:
            raise InvalidError(f"{self.root} is not a project's folder.", next_step)

    @property
    def own_view(self) -> Path:
        return self.root / FOLDER / "view"

    @property
    def shared_view(self) -> Path:
        return self.main / FOLDER / "view"

    def authored(self, name: str) -> Path:
        """A file that people write and may commit: this worktree's, or else the main one's."""
        return self.own_view / name if (self.own_view / name).exists() else self.shared_view / name

    def relative(self, path: str | Path, *, follow: bool = True) -> str:
        """The one spelling of a path inside the root. Without `follow`, a symbolic link stands for itself."""
        typed = storable(str(path)).strip().replace("\\", "/")
        if not typed or "\0" in str(path):
            raise InvalidError(f"{str(path)!r} is not a path.", "Name a file or folder in the repo.")
        full = self.base / (os.path.expanduser(typed) if typed.startswith("~/") else typed)
        if follow or full.name == "..":
            real = Path(os.path.realpath(full))
        else:
            real = Path(os.path.realpath(full.parent), full.name)
        if real == self.root:
            raise InvalidError(f"{typed!r} is the root itself.", "Name a file or folder in it, or `**` for everything.")
        if not real.is_relative_to(self.root):
            raise InvalidError(f"{typed!r} is outside {self.root}.", "Name a path inside it.")
        return real.relative_to(self.root).as_posix()


def _top_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def make_folder(folder: Path) -> None:
    """Make a `view` or `space` folder, whose volatile files git must never see."""
    if folder.parent.name == FOLDER and not (ignore := folder.parent / ".gitignore").exists():
        write_atomic(ignore, _GITIGNORE)
    folder.mkdir(parents=True, exist_ok=True)
