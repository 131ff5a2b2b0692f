"""Which files of a repo have changed since a moment, by whatever means."""

import os
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from watchbill import grade
from watchbill.base.errors import WatchbillError
from watchbill.base.text import storable
from watchbill.coord import uncommitted
from watchbill.loop.worktrees import git

_MOST_KEPT_FILES, _MOST_KEPT_BYTES = 500, 2**20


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
        self.kept: dict[str, str] = {}
        """The git object that holds each uncommitted file as it was at the start. Git prunes it after two weeks."""

    def start(self) -> None:
        self._at_start = self._stamps()
        small = (path for path, stamp in self._at_start.items() if stamp and stamp[0] <= _MOST_KEPT_BYTES)
        if paths := list(islice(filter(self._is_plain_file, small), _MOST_KEPT_FILES)):
            with suppress(WatchbillError):  # A `.git` that cannot be written stops no run.
                objects = git(self._root, "hash-object", "-w", "--no-filters", "--", *paths).split()
                self.kept = dict(zip(map(storable, paths), objects, strict=True))

    def since_start(self) -> list[str]:
        """Paths from the root, in order."""
        return sorted({storable(path) for path, _ in self._stamps().items() ^ self._at_start.items()})

    def _is_plain_file(self, path: str) -> bool:
        return (self._root / path).is_file() and not (self._root / path).is_symlink()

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
