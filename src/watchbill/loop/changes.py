"""Which files of a repo have changed since a moment, by whatever means."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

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

    def start(self, hidden: Sequence[Path]) -> None:
        """Nothing is kept from the folders that are `hidden` from the bot, since it can read `.git`."""
        self._at_start = self._stamps()
        small = (path for path, stamp in self._at_start.items() if stamp and stamp[0] <= _MOST_KEPT_BYTES)
        keepable = (path for path in small if _can_keep(self._root / path, hidden))
        if paths := list(islice(keepable, _MOST_KEPT_FILES)):
            with suppress(WatchbillError):  # A `.git` that cannot be written stops no run.
                objects = git(self._root, "hash-object", "-w", "--no-filters", "--", *paths).split()
                self.kept = dict(zip(map(storable, paths), objects, strict=True))

    def since_start(self) -> list[str]:
        """Paths from the root, in order."""
        return sorted({storable(path) for path, _ in self._stamps().items() ^ self._at_start.items()})

    def _stamps(self) -> dict[str, tuple[int, ...]]:
        return {path: _stamp(f"{self._root}/{path}") for path in uncommitted_paths(self._root)}


def uncommitted_paths(root: Path) -> list[str]:
    tracked, untracked = uncommitted(root) or ([], [])
    return tracked + untracked


def left_changed(root: Path, touched: Sequence[str], until: float = math.inf) -> list[str]:
    """The uncommitted files among those that a transcript `touched`, which it may name by a glob or a folder.

    One that was written after the time `until` is someone else's work.
    """
    return [
        path
        for path in map(storable, uncommitted_paths(root))
        if any(f"{root}/{path}/".startswith(f"{one}/") or fnmatchcase(f"{root}/{path}", one) for one in touched)
        and not (os.path.lexists(root / path) and (root / path).lstat().st_mtime > until)
    ]


def _can_keep(path: Path, hidden: Sequence[Path]) -> bool:
    """One file that git cannot read would make it keep none."""
    plain = os.access(path, os.R_OK) and path.is_file() and not path.is_symlink()
    return plain and not any(map(path.is_relative_to, hidden))


def _stamp(path: str) -> tuple[int, ...]:
    """Reading the content would take seconds in a repo with a large folder that git was not told to ignore."""
    try:
        status = os.lstat(path)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns
