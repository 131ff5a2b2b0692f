"""Where a trial works: its worktrees, and the record by which the same command finds an unfinished one again."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal
from uuid import UUID, uuid4

import msgspec

from watchbill.base.errors import ConflictError, WatchbillError
from watchbill.base.files import locked, write_atomic
from watchbill.base.home import home
from watchbill.loop.trials.task_file import TrialTask
from watchbill.loop.worktrees import git, make_worktree, remove_worktree


class _Record(msgspec.Struct):
    version: Literal[1]
    id: UUID
    tasks: dict[int, UUID]
    """The runtime's latest task for each place in the trial's order."""


class Ground:
    """Trials of the same tasks, at the same commits, on the same models and bot, have the same ground."""

    def __init__(self, repo: Path, tasks: list[TrialTask], models: list[str], bot_id: str) -> None:
        self.repo = repo
        self._commits = {ref: _commit(repo, ref) for ref in {task.ref for task in tasks}}
        for task in tasks:
            if missing := next((name for name in task.copied if not (repo / name).exists()), None):
                raise WatchbillError(f"The task {task.id} copies {missing}, which {repo} does not have.")
        work = [task.model_dump(exclude={"source_path"}) for task in tasks]
        identity = msgspec.json.encode([str(repo), self._commits, work, models, bot_id], order="sorted")
        self._folder = home() / "trials" / hashlib.sha256(identity).hexdigest()[:12]
        self._path = self._folder / "trial.json"
        self.record = _Record(1, uuid4(), {})

    @contextmanager
    def held(self) -> Iterator[None]:
        self._folder.parent.mkdir(exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self._folder.with_suffix(".lock"), wait=False))
                if self._path.exists():
                    self.record = msgspec.json.decode(self._path.read_bytes(), type=_Record)
            except BlockingIOError:
                raise ConflictError("This trial is running already.", "Wait for it to end.") from None
            except msgspec.DecodeError as error:
                raise WatchbillError(f"{self._path}: {error}.", "Remove it to begin the trial afresh.") from None
            yield

    def note(self, place: int, task_id: UUID) -> None:
        self.record.tasks[place] = task_id
        write_atomic(self._path, msgspec.json.encode(self.record))

    def worktree(self, name: str) -> Path:
        """The grader files all that lie under one `.worktrees` as one repo."""
        return self._folder / ".worktrees" / name

    def make(self, name: str, task: TrialTask) -> Path:
        make_worktree(self.repo, self._commits[task.ref], self.worktree(name), task.copied)
        return self.worktree(name)

    def remove(self, name: str) -> None:
        remove_worktree(self.repo, self.worktree(name))

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _commit(repo: Path, ref: str) -> str:
    try:
        return git(repo, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except WatchbillError:
        raise WatchbillError(f"{repo} has no commit {ref}.", "A trial starts from committed work.") from None
