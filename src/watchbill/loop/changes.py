"""Which files of a repo have changed since a moment, by whatever means."""

import hashlib
from pathlib import Path

from watchbill.base.errors import WatchbillError
from watchbill.coord import uncommitted


def repo_root(folder: Path) -> Path:
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    if root is None or uncommitted(root) is None:
        raise WatchbillError(
            f"{folder} is not in a git repo that git can read.", "Go to one, or make one with git init."
        )
    return root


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
    return {path: _fingerprint(root / path) for path in tracked + untracked}


def _fingerprint(path: Path) -> str:
    try:
        status = path.lstat()
        if path.is_symlink() or not path.is_file() or status.st_size > 2**20:
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "absent"
