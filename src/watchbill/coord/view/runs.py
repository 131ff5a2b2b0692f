"""Runs: the journal of one agent's work towards one goal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.coord.errors import ForbiddenError, InvalidError
from watchbill.coord.records import HOUR_MS, by_prefix, checked, cut, epoch_ms, new_id, now_ms, read_record, timestamp
from watchbill.coord.view import git
from watchbill.coord.view.family import Family
from watchbill.coord.view.follow_ups import handoff_task, thread_task
from watchbill.coord.view.leases import LeaseConflictError, Leases
from watchbill.coord.view.records import Action, Check, CheckStatus, Run, RunOutcome, Step
from watchbill.coord.view.run_lock import run_lock
from watchbill.coord.view.tasks import Tasks
from watchbill.coord.workspace import Workspace

IDLE_HOURS = 72


class StartedRun(msgspec.Struct):
    run: Run
    warnings: list[str]
    next_actions: list[Action]


def current_run(runs: list[Run], agent: str) -> Run | None:
    """The agent's newest run in progress."""
    return next((run for run in reversed(runs) if run.status == "in_progress" and run.agent_id == agent), None)


class Runs:
    """Without a `run_id`, an operation acts on the agent's newest run in progress."""

    def __init__(
        self, workspace: Workspace, agent: str, leases: Leases, tasks: Tasks, on_completed: Callable[[], object]
    ) -> None:
        self._workspace = workspace
        self._agent = agent
        self._leases = leases
        self._tasks = tasks
        self._on_completed = on_completed
        self.family = Family(workspace.shared_view / "runs", Run)

    def all(self) -> list[Run]:
        return self.family.all()

    def start(
        self,
        goal: str,
        *,
        new: bool = False,
        task_id: str | None = None,
        claim: Iterable[str | Path] = (),
        force: bool = False,
    ) -> StartedRun:
        """`force` starts despite the task's owner or blockers, and without the leases that others hold."""
        now = timestamp()
        lists = ("steps", "decisions", "assumptions", "open_threads", "changed_paths", "validation", "next_actions")
        fields = {"run_id": new_id(), "agent_id": self._agent, "goal": goal, "status": "in_progress"}
        run = checked(fields | {"started_at": now, "updated_at": now} | {name: [] for name in lists}, Run)
        next_actions = [Action.to_run("watchbill view run log --summary TEXT", "Record each step.")]
        with self.family.changing() as runs:
            if not new and (running := current_run(runs, self._agent)):
                warning = f"Run {running.id[:8]} is still in progress, so none was started. Finish it, or add --new."
                return StartedRun(running, [warning], next_actions)
            task = self._tasks.get(task_id) if task_id else None
            if task and not force:
                self._tasks.check_workable(task.id)
            warnings = self._claim(run, list(claim), force)
            self.family.save(run)
            if task:
                self._tasks.link_run(task.id, run.id)
        return StartedRun(run, warnings, next_actions)

    def log(self, summary: str, *, changed_paths: Iterable[str | Path] = (), run_id: str | None = None) -> Run:
        paths = list(dict.fromkeys(self._workspace.relative(path, follow=False) for path in changed_paths))
        with self._editing(run_id) as run:
            run.steps.append(Step(summary, timestamp(), paths))
            run.changed_paths = list(dict.fromkeys(run.changed_paths + paths))
            return self._save(run)

    def decide(self, decision: str, *, run_id: str | None = None) -> Run:
        with self._editing(run_id) as run:
            run.decisions.append(decision)
            return self._save(run)

    def thread(self, text: str, *, run_id: str | None = None) -> Run:
        """Note something left open. It also becomes a task."""
        with self._editing(run_id) as run:
            run.open_threads.append(text)
            run = self._save(run)
        self._tasks.adopt([thread_task("run", run.id, run.open_threads[-1])])
        return run

    def verify(self, command: str, status: CheckStatus, *, notes: str | None = None, run_id: str | None = None) -> Run:
        """Record a check's result. Nothing is run."""
        with self._editing(run_id) as run:
            run.validation.append(Check(command, status, timestamp(), notes or None))
            return self._save(run)

    def finish(
        self,
        status: RunOutcome = "completed",
        *,
        cause: str | None = None,
        force: bool = False,
        run_id: str | None = None,
        handoff_to: str | None = None,
        handoff_note: str | None = None,
    ) -> Run:
        """End the run and its leases. A run is `completed` only once its work is committed, unless `force`."""
        if status != "completed" and not cause:
            raise InvalidError(f"A {status} run needs a cause.", "Say why with --cause.")
        with self._editing(run_id) as run:
            if run.status != "in_progress":
                raise ConflictError(f"Run {run.id[:8]} has already ended as {run.status}.", "Start a new one.")
            if status == "completed" and not force:
                self._check_committed(run)
            if handoff_to:
                self._tasks.adopt([handoff_task(run.id, self._agent, handoff_to, handoff_note or run.goal, run)])
            run = self._end(run, status, cause or None)
        if status == "completed":
            self._on_completed()
        return run

    def sweep(self, *, older_than_hours: float = IDLE_HOURS) -> list[Run]:
        """Fail any agent's runs that have been idle this long, and end their leases."""

        def is_idle(run: Run) -> bool:
            return run.status == "in_progress" and now_ms() - epoch_ms(run.updated_at) >= older_than_hours * HOUR_MS

        swept = []
        with self.family.changing() as runs:
            for listed in filter(is_idle, runs):
                with self._held(listed) as run:
                    if is_idle(run):
                        run.swept = True
                        swept.append(self._end(run, "failed", f"Swept: no activity since {run.updated_at}."))
        return swept

    def _claim(self, run: Run, targets: list[str | Path], force: bool) -> list[str]:
        warnings = []
        intent = f"run {run.id[:8]}: {run.goal}"
        for batch in [[target] for target in targets] if force else [targets]:
            try:
                leases = self._leases.claim_all(batch, intent, details={"run_id": run.id})
                warnings += [warning for lease in leases for warning in lease.warnings]
            except LeaseConflictError as error:
                if not force:
                    raise
                warnings.append(error.cause)
        return warnings

    @contextmanager
    def _editing(self, run_id: str | None) -> Iterator[Run]:
        with self.family.changing() as runs:
            listed = by_prefix(run_id, ((run.id, run) for run in runs), "run") if run_id else None
            if not (listed := listed or current_run(runs, self._agent)):
                raise NotFoundError(f"{self._agent} has no run in progress.", "Begin with `watchbill view run start`.")
            with self._held(listed) as run:
                if run.agent_id != self._agent:
                    raise ForbiddenError(f"Run {run.id[:8]} is {run.agent_id}'s.", "Start a run of your own.")
                yield run

    @contextmanager
    def _held(self, run: Run) -> Iterator[Run]:
        with run_lock(self.family.path(run)):
            yield read_record(self.family.path(run), Run)

    def _save(self, run: Run) -> Run:
        run.updated_at = timestamp()
        return self.family.save(run)

    def _end(self, run: Run, status: RunOutcome, cause: str | None) -> Run:
        """The run is saved last, so that an ending that was cut short can be done again."""
        self._leases.archive_run(run.id)
        run.status, run.cause, run.finished_at = status, cause, timestamp()
        return self._save(run)

    def _check_committed(self, run: Run) -> None:
        if not (found := git.uncommitted(self._workspace.root, untracked=bool(run.changed_paths))):
            return
        if run.changed_paths:
            paths, fault = git.among(found.tracked + found.untracked, run.changed_paths), "is not committed"
        else:
            paths, fault = found.tracked, "is neither logged nor committed"
        if paths:
            raise ConflictError(f"The run's work {fault}: {cut(', '.join(paths), 300)}.", "Commit it, or add --force.")
