"""Which files of a repo have changed since a moment, by whatever means."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

from watchbill import grade
from watchbill.base.errors import WatchbillError
from watchbill.base.text import storable
from watchbill.coord import uncommitted
from watchbill.loop.worktrees import git


def repo_root(folder: Path) -> Path:
    try:
        return Path(git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
    except FileNotFoundError:
        raise WatchbillError("git is not on PATH.", "Install git.") from None
    except WatchbillError as error:
        if any((parent / ".git").exists() for parent in (folder, *folder.parents)):
            raise  # In git's own words, which say how to trust a repo of another owner.
        raise WatchbillError(f"{folder} is not in a git repo.", "Go to one, or make one with git init.") from error


class Changes:
    """Work that was already uncommitted at the start counts only if it is written again."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._at_start: dict[str, tuple[int, ...]] = {}

    def start(self) -> None:
        self._at_start = self._stamps()

    def since_start(self) -> list[str]:
        """Paths from the root, in order."""
        return sorted({storable(path) for path, _ in self._stamps().items() ^ self._at_start.items()})

    def _stamps(self) -> dict[str, tuple[int, ...]]:
        return {path: _stamp(f"{self._root}/{path}") for path in uncommitted_paths(self._root)}


def uncommitted_paths(root: Path) -> list[str]:
    tracked, untracked = uncommitted(root) or ([], [])
    return tracked + untracked


def left_changed(root: Path, assessment: grade.Assessment) -> list[str]:
    """The uncommitted files that a transcript changed. It may name them by a glob or a folder."""
    touched = [file.path for file in assessment.files]
    return [
        path
        for path in map(storable, uncommitted_paths(root))
        if any(f"{root}/{path}/".startswith(f"{one}/") or fnmatchcase(f"{root}/{path}", one) for one in touched)
    ]


def _stamp(path: str) -> tuple[int, ...]:
    """Reading the content would take seconds in a repo with a large folder that git was not told to ignore."""
    try:
        status = os.lstat(path)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns
