"""Throw-away git worktrees, and putting files back in one."""

import shutil
import subprocess
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from watchbill.base.errors import WatchbillError
from watchbill.base.git import git_environment
from watchbill.base.text import one_line

_ONE_AT_A_TIME = threading.Lock()
"""Git fails on a neighbouring worktree that is only half made."""


def git(folder: Path, *arguments: str, given: str = "") -> str:
    """No hook runs, since none was written for these folders."""
    command = ["git", "-C", str(folder), "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *arguments]
    env = git_environment()
    result = subprocess.run(command, input=given, env=env, capture_output=True, text=True, errors="surrogateescape")
    if result.returncode:
        raise WatchbillError(f"git {arguments[0]} failed in {folder}: {one_line(result.stderr)}")
    return result.stdout


def make_worktree(repo: Path, commit: str, folder: Path, copied: Iterable[str]) -> None:
    """`copied` are paths of the repo that git does not bring, such as `node_modules`."""
    remove_worktree(repo, folder)
    with _ONE_AT_A_TIME:
        git(repo, "worktree", "add", "--quiet", "--force", "--detach", str(folder), commit)
    for name in copied:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (repo / name).is_dir():
            shutil.copytree(repo / name, folder / name, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy2(repo / name, folder / name)


def remove_worktree(repo: Path, folder: Path) -> None:
    if folder.exists():
        with _ONE_AT_A_TIME, suppress(WatchbillError):
            git(repo, "worktree", "remove", "--force", "--force", str(folder))
        shutil.rmtree(folder, ignore_errors=True)


def restore(worktree: Path, pathspecs: Sequence[str]) -> list[str]:
    """Make these paths as they were committed: added files go, ignored or not. Gives those that differed."""
    added = _paths(git(worktree, "ls-files", "-z", "--others", "--", *pathspecs))
    if added:
        git(worktree, "clean", "-ffdxq", "--", *pathspecs)
    changed = _paths(git(worktree, "diff", "-z", "--name-only", "--no-renames", "HEAD", "--", *pathspecs))
    if changed:
        git(worktree, "checkout-index", "--force", "-z", "--stdin", given="\0".join(changed))
    return sorted(added + changed)


def _paths(listing: str) -> list[str]:
    return listing.split("\0")[:-1]
