"""Which files of a repo have changed since a moment, by whatever means."""

import hashlib
import stat
from functools import lru_cache
from pathlib import Path

from watchbill import grade
from watchbill.base.errors import WatchbillError
from watchbill.base.text import storable
from watchbill.coord import uncommitted
from watchbill.loop.worktrees import git

_MOST_HASHED_BYTES = 2**20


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
    """Work that was already uncommitted at the start counts only if it changes again."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._at_start: dict[str, str] = {}

    def start(self) -> None:
        self._at_start = fingerprints(self._root)

    def since_start(self) -> list[str]:
        """Paths from the root, in order."""
        now = fingerprints(self._root)
        return sorted(path for path in now.keys() | self._at_start.keys() if now.get(path) != self._at_start.get(path))


def fingerprints(root: Path) -> dict[str, str]:
    """Of each file that is not as it was committed, by its path from the root."""
    tracked, untracked = uncommitted(root) or ([], [])
    return {storable(path): _fingerprint(root / path) for path in tracked + untracked}


def left_changed(root: Path, assessment: grade.Assessment) -> dict[str, str]:
    """The fingerprints of the uncommitted files that a transcript changed. It may name them by a glob or a folder."""
    touched = [file.path for file in assessment.files]
    return {
        path: mark
        for path, mark in fingerprints(root).items()
        if any((root / path).is_relative_to(one) or (root / path).match(one) for one in touched)
    }


def _fingerprint(path: Path) -> str:
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MOST_HASHED_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        return _hash(path, status.st_size, status.st_ctime_ns)
    except OSError:
        return "absent"


@lru_cache(maxsize=50_000)
def _hash(path: Path, *_while_unchanged: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
