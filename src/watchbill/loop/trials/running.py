"""Running a trial. Each attempt is a stored task, which any worker of this machine may play."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from uuid import UUID

from watchbill.agents import (
    Bot,
    Model,
    RunBudget,
    Runtime,
    Settings,
    Task,
    TaskOrder,
    Turn,
    Workspace,
    working,
)
from watchbill.base.errors import NotFoundError, UsageError, WatchbillError
from watchbill.loop.changes import repo_root, uncommitted_paths
from watchbill.loop.check import Approve, BrokenCheckError, UsersCheck, deny
from watchbill.loop.served import TRIAL, Served
from watchbill.loop.trials.editable import on_own_code
from watchbill.loop.trials.ground import Ground
from watchbill.loop.trials.report import Refusal, TrialResult, is_finished, report
from watchbill.loop.trials.task_file import TrialTask, read_tasks
from watchbill.loop.worktrees import git

_RUNS_BUDGET = "This run's budget"
"""How the runtime's refusal begins."""
_WHAT_A_WORKTREE_LACKS = (
    "A trial has only committed files: activate your virtual environment, or add a key such as `copy: [node_modules]`."
)

_in_own_trial = ContextVar("in_own_trial", default=False)


async def run_trial(
    path: Path,
    models: list[str],
    *,
    folder: Path | None = None,
    bot_id: str = "default",
    max_usd: float | None = None,
    max_tokens: int | None = None,
    jobs: int = 2,
    settings: Settings | None = None,
    approve: Approve = deny,
    on_warning: Callable[[str], None] = lambda text: None,
    on_progress: Callable[[str], None] = lambda text: None,
) -> TrialResult:
    """Try each task of the file on each model, in the repo around `folder`. The caps are for the whole trial.

    If the same trial was left unfinished, this goes on with it.
    """
    if not (models := list(dict.fromkeys(models))):
        raise UsageError("No model is named.", "Name some, as in --models a,b,c.")
    tasks, settings = read_tasks(path), settings or Settings.load()
    repo = repo_root((folder or Path.cwd()).resolve())
    tasks = [task.model_copy(update={"verify": on_own_code(task.verify, repo)}) for task in tasks]
    ground = Ground(repo, tasks, models, bot_id)
    for warning in _pitfalls(repo, path.resolve(), tasks):
        on_warning(warning)
    with ground.held():
        async with _Seams(ground.record.id, approve) as seams, Runtime.open(settings, seams, adopt=False) as runtime:
            for task_ids in ground.abandoned():
                await _cancel(runtime, task_ids)
            on_progress("Running each task's check, to see that it fails.")
            fit, refused = await _screened(tasks, ground, bot_id, runtime, approve)
            if not fit:
                ground.clear()
                names = ", ".join(refusal.task for refusal in refused)
                raise WatchbillError(
                    f"Every task is refused, as its check already passes: {names}.", "Commit a failing test."
                )
            if ground.record.tasks:
                on_warning("This trial was left unfinished, and goes on from there.")
            runtime.catalogue.log_problems()
            async with working(runtime):
                budget = RunBudget(str(ground.record.id), max_usd, max_tokens)
                trial = _Trial(runtime, ground, bot_id, budget, asyncio.Semaphore(jobs), on_progress)
                ended = await trial.run(list(product(fit, models)))
        result = await asyncio.to_thread(report, ground.record.id, ended, refused)
        if not result.unfinished:
            ground.clear()
        return result


def _pitfalls(repo: Path, file: Path, tasks: list[TrialTask]) -> Iterator[str]:
    if left_out := [name for name in uncommitted_paths(repo) if repo / name != file]:
        yield f"The trial starts from committed work, and so lacks the changes to {', '.join(left_out[:5])}."
    for pathspec in dict.fromkeys(pathspec for task in tasks for pathspec in task.protect):
        if not git(repo, "ls-files", "--", pathspec):
            yield f"The protected path {pathspec} matches no file, so it only keeps one from being added."


async def _screened(
    tasks: list[TrialTask], ground: Ground, bot_id: str, runtime: Runtime, approve: Approve
) -> tuple[list[TrialTask], list[Refusal]]:
    """Run each check before any model is asked. One that passes already could prove nothing."""
    catalogue, settings = runtime.catalogue, runtime.settings
    bot, fit, refused = catalogue.get(Bot, bot_id), [], []
    for task in tasks:
        try:
            worktree = await _made(ground, "screening", task)
            workspace = Workspace.open(worktree, bot, settings, catalogue.hide_secrets)
            ran = await UsersCheck(task.verify).run_before(workspace, approve)
        except BrokenCheckError as error:
            raise WatchbillError(error.cause, _WHAT_A_WORKTREE_LACKS) from error
        finally:
            ground.remove("screening")
        if ran.exit_code == 0:
            refused.append(Refusal(task.id, "its check already passes, so it cannot show that the task was done."))
        else:
            fit.append(task)
    return fit, refused


async def _made(ground: Ground, name: str, task: TrialTask) -> Path:
    """A cancellation waits for the worktree to be whole, or it could not be removed."""
    making = asyncio.create_task(asyncio.to_thread(ground.make, name, task))
    try:
        return await asyncio.shield(making)
    finally:
        await asyncio.wait([making])


async def _cancel(runtime: Runtime, task_ids: Iterable[UUID | None]) -> None:
    """Otherwise the next worker would go on spending."""
    for task_id in filter(None, task_ids):
        with suppress(WatchbillError):
            await runtime.tasks.cancel(task_id)


class _Seams(Served):
    """As a worker, this process may play other tasks too. The user's approvals are not meant for those."""

    def __init__(self, trial_id: UUID, approve: Approve) -> None:
        super().__init__()
        self._trial_id = str(trial_id)
        self._approve = approve

    async def choose_model(self, turn: Turn) -> Model | None:
        _in_own_trial.set(turn.request.budget is not None and turn.request.budget.id == self._trial_id)
        return await super().choose_model(turn)

    async def approve(self, question: str) -> bool | None:
        return await self._approve(question) if _in_own_trial.get() else None


@dataclass
class _Trial:
    runtime: Runtime
    ground: Ground
    bot_id: str
    budget: RunBudget
    places: asyncio.Semaphore
    on_progress: Callable[[str], None]
    spent: str = ""
    """Why the budget refused an attempt. A cheaper model might go on, and would then have had more of the tasks."""

    async def run(self, pairs: list[tuple[TrialTask, str]]) -> list[tuple[str, str, Task | str]]:
        """Task by task, so that a budget which runs out leaves the models with about the same tasks."""
        attempts = [asyncio.create_task(self._attempt(place, *pair)) for place, pair in enumerate(pairs)]
        try:
            for attempt in asyncio.as_completed(attempts):  # A cancellation must reach all at once, and once only.
                await attempt
            return [(task.id, model, one.result()) for (task, model), one in zip(pairs, attempts, strict=True)]
        finally:
            for attempt in attempts:
                attempt.cancel()
            await asyncio.wait(attempts)

    async def _attempt(self, place: int, task: TrialTask, model: str) -> Task | str:
        """The runtime's task once it has ended, or the reason why there is none."""
        async with self.places:
            try:
                ended = await self._earlier(place)
                if not (ended and is_finished(ended)):
                    if self.spent:
                        return self.spent
                    ended = await self.runtime.tasks.wait((await self._begin(place, task, model)).id)
                    if (ended.error or "").startswith(_RUNS_BUDGET):
                        self.spent = ended.error or ""
            except asyncio.CancelledError:
                await _cancel(self.runtime, [self.ground.record.tasks.get(place)])
                raise
            finally:
                await asyncio.to_thread(self.ground.remove, str(place))
        self.on_progress(f"{task.id} on {model}: {(ended.error or 'verified').splitlines()[0]}")
        return ended

    async def _earlier(self, place: int) -> Task | None:
        with suppress(KeyError, NotFoundError):
            return await self.runtime.tasks.wait(self.ground.record.tasks[place])
        return None

    async def _begin(self, place: int, task: TrialTask, model: str) -> Task:
        worktree = await _made(self.ground, str(place), task)
        order = {
            "prompt": task.prompt,
            "title": f"Trial: {task.id} on {model}"[:500],
            "task_type": TRIAL,
            "bot_id": self.bot_id,
            "model_override": model,
            "working_directory": str(worktree),
            "verify": task.verify,
            "class": task.task_class,
            "max_run_seconds": task.timeout,
            "budget": {"usd": self.budget.usd, "tokens": self.budget.tokens},
        }
        planned = await self.runtime.tasks.planned(TaskOrder.model_validate(order))
        protect = task.protect and (*task.protect, *(f":(exclude,literal){name}" for name in task.copied))
        self.ground.note(place, planned.id)
        inner = {"root_id": self.ground.record.id, "protect": protect}
        return await self.runtime.tasks.add(planned.model_copy(update=inner))
