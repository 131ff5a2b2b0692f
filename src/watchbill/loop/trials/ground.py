"""Where a trial works: its worktrees, and the record by which the same command finds an unfinished one again."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import UUID, uuid4

import msgspec

from watchbill.base.errors import ConflictError, WatchbillError
from watchbill.base.files import locked, write_atomic
from watchbill.base.home import home
from watchbill.loop.stored import Stored, name_for, read_stored
from watchbill.loop.trials.task_file import TrialTask
from watchbill.loop.worktrees import git, make_worktree, remove_worktree


class _Record(Stored):
    id: UUID
    tasks: dict[int, UUID]
    """The runtime's latest task for each place in the trial's order."""


class Ground:
    """Trials of the same tasks, at the same commits, on the same models and bot, have the same ground."""

    def __init__(self, repo: Path, tasks: list[TrialTask], models: list[str], bot_id: str) -> None:
        self._repo = repo
        self._commits = {ref: _commit(repo, ref) for ref in {task.ref for task in tasks}}
        for task in tasks:
            if missing := next((name for name in task.copied if not (repo / name).exists()), None):
                raise WatchbillError(f"The task {task.id} copies {missing}, which {repo} does not have.")
        work = [task.model_dump(exclude={"source_path"}) for task in tasks]
        identity = msgspec.json.encode([self._commits, work, models, bot_id], order="sorted")
        self._name = name_for(identity)
        self._folder = home() / "trials" / f"{repo.name[:40]}-{name_for(bytes(repo))[:8]}"
        self._worktrees = self._folder / ".worktrees"
        """The grader files all that lie under one `.worktrees` as one repo."""
        self.record = _Record(uuid4(), {})

    @contextmanager
    def held(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                self.record = stack.enter_context(self._holding(self._name)) or self.record
            except BlockingIOError:
                raise ConflictError("This trial is running already.", "Wait for it to end.") from None
            yield

    def abandoned(self) -> Iterator[list[UUID]]:
        """The tasks of each other trial of this repo that was killed. Its worktrees go once the caller has them."""
        for name in {worktree.name.partition("-")[0] for worktree in self._worktrees.glob("*")}:
            with suppress(BlockingIOError, WatchbillError), self._holding(name) as record:
                yield list(record.tasks.values()) if record else []
                for worktree in self._worktrees.glob(f"{name}-*"):
                    remove_worktree(self._repo, worktree)

    def note(self, place: int, task_id: UUID) -> None:
        self.record.tasks[place] = task_id
        write_atomic(self._record_path(self._name), msgspec.json.encode(self.record))

    def make(self, name: str, task: TrialTask) -> Path:
        make_worktree(self._repo, self._commits[task.ref], self._worktree(name), task.copied)
        return self._worktree(name)

    def remove(self, name: str) -> None:
        remove_worktree(self._repo, self._worktree(name))

    def clear(self) -> None:
        self._record_path(self._name).unlink(missing_ok=True)

    def _worktree(self, name: str) -> Path:
        return self._worktrees / f"{self._name}-{name}"

    def _record_path(self, trial: str) -> Path:
        return self._folder / f"{trial}.json"

    @contextmanager
    def _holding(self, trial: str) -> Iterator[_Record | None]:
        with locked(self._folder / f"{trial}.lock", wait=False):
            yield read_stored(self._record_path(trial), _Record, "Remove it to begin the trial afresh.")


def _commit(repo: Path, ref: str) -> str:
    try:
        return git(repo, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except WatchbillError:
        raise WatchbillError(f"{repo} has no commit {ref}.", "A trial starts from committed work.") from None
