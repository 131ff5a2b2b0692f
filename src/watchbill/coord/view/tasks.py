"""Tasks, and who may move one from which state to which. Every change is atomic."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from msgspec import structs

from watchbill.base.errors import ConflictError
from watchbill.coord.errors import ForbiddenError, InvalidError
from watchbill.coord.records import by_prefix, checked, new_id, timestamp
from watchbill.coord.view.family import Family
from watchbill.coord.view.records import Task, TaskStatus
from watchbill.coord.workspace import Workspace


class _Rule(NamedTuple):
    states: tuple[TaskStatus, ...]
    who: Literal["anyone", "owner", "owner or assigner"]
    """A task that has no owner is anyone's."""
    needs_unblocked: bool = False


_TAKEN: tuple[TaskStatus, ...] = ("claimed", "in_progress", "blocked")
_UNFINISHED: tuple[TaskStatus, ...] = ("open", *_TAKEN)
_RULES = {
    "claim": _Rule(("open",), "anyone"),
    "assign": _Rule(_UNFINISHED, "anyone"),
    "accept": _Rule(("claimed",), "owner"),
    "decline": _Rule(_TAKEN, "owner"),
    "start": _Rule(("open", "claimed", "blocked"), "owner", needs_unblocked=True),
    "pause": _Rule(("in_progress",), "owner"),
    "reopen": _Rule(_TAKEN, "owner"),
    "finish": _Rule(_TAKEN, "owner", needs_unblocked=True),
    "drop": _Rule(_UNFINISHED, "owner"),
    "update": _Rule(_UNFINISHED, "owner or assigner"),
}
_UNASSIGNED = {"assigned_by": None, "assigned_note": None}


def new_task(title: str, **fields: Any) -> Task:
    now = timestamp()
    usual = {"task_id": new_id(), "status": "open", "created_at": now, "updated_at": now, "related_runs": []}
    return checked(usual | fields | {"title": title}, Task)


def open_blockers(task: Task, tasks: list[Task]) -> list[str]:
    """A blocker that cannot be found counts as open."""
    finished = {other.id for other in tasks if other.finished}
    return [id for id in task.blocked_by or () if id not in finished]


class Tasks:
    """A task's id may be given as a unique prefix of four characters or more."""

    def __init__(self, workspace: Workspace, agent: str) -> None:
        self._agent = agent
        self.family = Family(workspace.shared_view / "tasks", Task)

    def all(
        self, *, status: TaskStatus | None = None, owner: str | None = None, from_knowledge: str | None = None
    ) -> list[Task]:
        return [
            task
            for task in self.family.all()
            if status in (None, task.status) and owner in (None, task.owner)
            if from_knowledge in (None, task.from_knowledge)
        ]

    def get(self, task_id: str) -> Task:
        return _find(task_id, self.family.all())

    def create(
        self,
        title: str,
        *,
        description: str | None = None,
        dedup_key: str | None = None,
        from_knowledge: str | None = None,
        blocked_by: Iterable[str] = (),
    ) -> Task:
        """Add an open task, or give the one that already has this `dedup_key` and title."""
        task = new_task(title.strip(), description=description, dedup_key=dedup_key, from_knowledge=from_knowledge)
        with self.family.changing() as tasks:
            for other in tasks:
                if dedup_key and (other.dedup_key, other.title) == (task.dedup_key, task.title):
                    return other
            task.blocked_by = _blockers(task, blocked_by, tasks)
            return self.family.save(task)

    def claim(self, task_id: str) -> Task:
        return self._move(task_id, "claim", status="claimed", owner=self._agent, decline_reason=None, **_UNASSIGNED)

    def assign(self, task_id: str, to: str, *, note: str | None = None) -> Task:
        with self.family.changing() as tasks:
            task = self._allowed(task_id, "assign", tasks)
            status = "claimed" if task.status == "open" else task.status
            assignment = {"owner": to, "assigned_by": self._agent, "assigned_note": note}
            return self._save(task, status=status, decline_reason=None, **assignment)

    def accept(self, task_id: str) -> Task:
        return self._move(task_id, "accept", **_UNASSIGNED)

    def decline(self, task_id: str, *, reason: str | None = None) -> Task:
        return self._move(task_id, "decline", status="open", owner=None, decline_reason=reason, **_UNASSIGNED)

    def start(self, task_id: str) -> Task:
        return self._move(task_id, "start", status="in_progress", owner=self._agent)

    def pause(self, task_id: str, *, status: Literal["blocked", "open"] = "blocked") -> Task:
        """Paused to `open`, a task loses its owner, so that others see it and can take it."""
        if status == "open":
            return self._move(task_id, "reopen", status="open", owner=None, **_UNASSIGNED)
        return self._move(task_id, "pause", status="blocked")

    def done(self, task_id: str) -> Task:
        return self._move(task_id, "finish", status="done")

    def drop(self, task_id: str, *, reason: str | None = None) -> Task:
        return self._move(task_id, "drop", status="dropped", drop_reason=reason)

    def update(
        self,
        task_id: str,
        *,
        description: str | None = None,
        assigned_note: str | None = None,
        from_knowledge: str | None = None,
        blocked_by: Iterable[str] = (),
        replace_blocked_by: bool = False,
    ) -> Task:
        """Change what is given. Empty text clears its field."""
        given = {"description": description, "assigned_note": assigned_note, "from_knowledge": from_knowledge}
        with self.family.changing() as tasks:
            task = self._allowed(task_id, "update", tasks)
            task.blocked_by = None if replace_blocked_by else task.blocked_by
            fields = {name: value or None for name, value in given.items() if value is not None}
            return self._save(task, blocked_by=_blockers(task, blocked_by, tasks), **fields)

    def check_workable(self, task_id: str) -> None:
        """Refuse a task that is another agent's, or is waiting for others."""
        tasks = self.family.all()
        task = _find(task_id, tasks)
        if not task.finished and task.owner not in (None, self._agent):
            raise ConflictError(f"{_name(task)} is {task.owner}'s.", "Take another, or add --force.")
        _check_unblocked(task, tasks)

    def link_run(self, task_id: str, run_id: str) -> Task:
        with self.family.changing() as tasks:
            task = _find(task_id, tasks)
            return self._save(task, related_runs=list(dict.fromkeys([*task.related_runs, run_id])))

    def adopt(self, wanted: list[Task]) -> None:
        """Add those whose `dedup_key` is new. A task that exists is left as its agents left it."""
        if wanted:
            with self.family.changing() as tasks:
                known = {task.dedup_key for task in tasks}
                for key, task in {task.dedup_key: task for task in wanted}.items():
                    if key not in known:
                        self.family.save(task)

    def _move(self, task_id: str, verb: str, **fields: object) -> Task:
        with self.family.changing() as tasks:
            return self._save(self._allowed(task_id, verb, tasks), **fields)

    def _save(self, task: Task, **fields: object) -> Task:
        return self.family.save(checked(structs.asdict(task) | fields | {"updated_at": timestamp()}, Task))

    def _allowed(self, task_id: str, verb: str, tasks: list[Task]) -> Task:
        task, rule = _find(task_id, tasks), _RULES[verb]
        if task.status not in rule.states:
            state = f"{task.status} ({task.owner})" if task.owner else task.status
            raise ConflictError(f"{_name(task)} is {state}.", f"To {verb} it, it must be {' or '.join(rule.states)}.")
        allowed = (task.owner, task.assigned_by) if rule.who == "owner or assigner" else (task.owner,)
        if rule.who != "anyone" and task.owner and self._agent not in allowed:
            raise ForbiddenError(f"{_name(task)} is {task.owner}'s.", f"Only its {rule.who} may {verb} it.")
        if rule.needs_unblocked:
            _check_unblocked(task, tasks)
        return task


def _find(task_id: str, tasks: list[Task]) -> Task:
    return by_prefix(task_id, ((task.id, task) for task in tasks), "task")


def _name(task: Task) -> str:
    return f"Task {task.id[:8]} ({task.title!r})"


def _check_unblocked(task: Task, tasks: list[Task]) -> None:
    if blockers := open_blockers(task, tasks):
        waiting = ", ".join(id[:8] for id in blockers)
        raise ConflictError(f"{_name(task)} is blocked by {waiting}.", "Finish or drop those first.")


def _blockers(task: Task, more: Iterable[str], tasks: list[Task]) -> list[str] | None:
    """The task's blockers with these added. One that waits for the task itself would block both for ever."""
    added = [_find(id, tasks).id for id in more]
    graph = {other.id: other.blocked_by or [] for other in tasks}
    reached, pending = set(), list(added)
    while pending:
        if (id := pending.pop()) == task.id:
            raise InvalidError(f"{_name(task)} would be waiting for itself.", "Blockers cannot form a cycle.")
        if id not in reached:
            reached.add(id)
            pending += graph.get(id, [])
    return list(dict.fromkeys([*(task.blocked_by or ()), *added])) or None
