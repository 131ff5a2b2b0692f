"""What the view asks of git. Outside a repo, or with no git installed, the answers are `None` or empty."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from watchbill.base.git import git_environment
from watchbill.coord.view.records import GitStatus
from watchbill.coord.workspace import FOLDER

LISTED_PATHS = 50
_OUTSIDE_SEEDROP = ("--", ".", f":(exclude){FOLDER}")


class Uncommitted(NamedTuple):
    """Paths from the view's root. Both names of a rename count, and each file of a new folder."""

    tracked: list[str]
    untracked: list[str]


@contextmanager
def _asking(root: Path, *arguments: str) -> Iterator[Callable[[], str | None]]:
    """Git works beside the block, which is given a function that waits for the answer."""
    from subprocess import DEVNULL, PIPE, Popen

    with ExitStack() as stack:
        process = None
        with suppress(FileNotFoundError):
            command = ["git", "--no-optional-locks", *arguments]
            process = Popen(command, cwd=root, env=git_environment(), stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
            stack.enter_context(process)

        def answer() -> str | None:
            output = process.communicate()[0] if process else b""
            return os.fsdecode(output) if process and not process.returncode else None

        yield answer


def _ask(root: Path, *arguments: str) -> str:
    with _asking(root, *arguments) as answer:
        return answer() or ""


def _entries(output: str | None) -> list[str]:
    return (output or "").split("\0")[:-1]


@contextmanager
def listing(root: Path, ignored_names: tuple[str, ...]) -> Iterator[Callable[[], list[str]]]:
    """Start to list the tracked files, and the others that git does not ignore. A nested repo is one entry."""
    excludes = (f"--exclude={name}" for name in ignored_names)
    with _asking(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *excludes) as answer:
        yield lambda: _entries(answer())


def uncommitted(
    root: Path, *, untracked: bool = True, meanwhile: Callable[[], object] = lambda: None
) -> Uncommitted | None:
    """Git never enters a submodule here, as it would obey settings that a sandboxed agent may have written."""
    options = "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", "-uall" if untracked else "-uno"
    with _asking(root, "status", *options, *_OUTSIDE_SEEDROP) as answer:
        meanwhile()
        if (output := answer()) is None:
            return None
    prefix = "" if (root / ".git").exists() else _ask(root, "rev-parse", "--show-prefix").removesuffix("\n")
    found = Uncommitted([], [])
    for entry in _entries(output):
        (found.untracked if entry.startswith("??") else found.tracked).append(entry[3:].removeprefix(prefix))
    return found


def status(found: Uncommitted | None) -> GitStatus:
    paths = [*found.tracked, *found.untracked] if found else []
    return GitStatus(found is not None, bool(paths), len(paths), paths[:LISTED_PATHS] or None)


def among(paths: list[str], named: list[str]) -> list[str]:
    """The paths that are named, or lie in a named folder."""
    names = {name.rstrip("/") for name in named}
    return [path for path in paths if names.intersection(accumulate(path.split("/"), "{}/{}".format))]


def commits_since(root: Path, since_ms: int) -> list[str]:
    """The newest hundred at most, each as its short hash and subject."""
    since = f"--since=@{since_ms // 1000 + 1}"
    return _entries(_ask(root, "log", "-z", "-100", "--no-show-signature", "--format=%h %s", since, *_OUTSIDE_SEEDROP))
