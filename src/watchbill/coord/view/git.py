"""What the view asks of git. Outside a repo, or with no git installed, the answers are `None` or empty."""

import os
from pathlib import Path
from typing import NamedTuple

from watchbill.coord.view.records import GitStatus
from watchbill.coord.workspace import FOLDER

LISTED_PATHS = 50
_OUTSIDE_SEEDROP = ("--", ".", f":(exclude){FOLDER}")
_ANOTHER_REPO = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")  # Set inside git's own hooks.


class Uncommitted(NamedTuple):
    """Paths from the view's root. Both names of a rename count, and each file of a new folder."""

    tracked: list[str]
    untracked: list[str]


def _git(root: Path, *arguments: str) -> str | None:
    import subprocess

    environment = {name: value for name, value in os.environ.items() if name not in _ANOTHER_REPO}
    try:
        command = ["git", "--no-optional-locks", *arguments]
        done = subprocess.run(command, cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


def files(root: Path, ignored_names: tuple[str, ...]) -> list[str]:
    """Tracked files, and the others that git does not ignore. A nested repo is one entry."""
    excludes = (f"--exclude={name}" for name in ignored_names)
    return (_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *excludes) or "").split("\0")[
        :-1
    ]


def uncommitted(root: Path) -> Uncommitted | None:
    """Git never enters a submodule here, as it would obey settings that a sandboxed agent may have written."""
    options = "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"
    output = _git(root, "status", *options, *_OUTSIDE_SEEDROP)
    if output is None:
        return None
    prefix = "" if (root / ".git").exists() else (_git(root, "rev-parse", "--show-prefix") or "").removesuffix("\n")
    found = Uncommitted([], [])
    for entry in output.split("\0")[:-1]:
        (found.untracked if entry.startswith("??") else found.tracked).append(entry[3:].removeprefix(prefix))
    return found


def status(found: Uncommitted | None) -> GitStatus:
    paths = [*found.tracked, *found.untracked] if found else []
    return GitStatus(found is not None, bool(paths), len(paths), paths[:LISTED_PATHS] or None)


def among(paths: list[str], named: list[str]) -> list[str]:
    """The paths that are named, or lie in a named folder."""
    folders = tuple(f"{name.rstrip('/')}/" for name in named)
    return [path for path in paths if f"{path}/".startswith(folders)]


def commits_since(root: Path, since_ms: int) -> list[str]:
    """The newest hundred at most, each as its short hash and subject."""
    since = f"--since=@{since_ms // 1000 + 1}"
    log = _git(root, "log", "-z", "-100", "--no-show-signature", "--format=%h %s", since, *_OUTSIDE_SEEDROP)
    return (log or "").split("\0")[:-1]
