"""The rows of tasks. Each change is one statement, which checks the row's state and enqueues what must follow."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import LiteralString
from uuid import UUID, uuid4

from psycopg.errors import UniqueViolation
from psycopg.types.json import Jsonb

from watchbill.agents.database.connection import Database
from watchbill.agents.database.notices import notify
from watchbill.agents.tasks.task import Status, Task
from watchbill.agents.turns.once import outcome_of
from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.base.text import storable_json

ENDED = "task_ended"

_COLUMNS = {
    *("id", "status", "channel_id", "correlation_id", "session_id", "schedule_id", "root_id", "run_count"),
    *("result", "error", "dispatch_error", "scheduled_at", "run_at", "completed_at", "created_at"),
}
_TASK = "(work || to_jsonb(tasks) - 'work')::text"
# What is to run at once does not wait for a slower clock. A schedule does, or any stale timer would set it off.
_DUE = "scheduled_at <= greatest(now(), CASE status WHEN 'pending' THEN created_at END)"
_WAKE = f"""CASE WHEN status = 'pending' AND {_DUE} THEN enqueue('task', id, %(lane)s)
    ELSE enqueue('task_due', id, NULL, scheduled_at) END"""

# The lock keeps a step from being added to a run while that is cancelled.
_ADD = f"""
INSERT INTO tasks SELECT * FROM jsonb_populate_record(NULL::tasks, %(row)s)
WHERE %(run)s::uuid IS NULL OR EXISTS (SELECT FROM workflow_runs WHERE id = %(run)s AND status = 'running' FOR SHARE)
ON CONFLICT DO NOTHING RETURNING {_TASK}, {_WAKE}
"""

_REPLACE = f"""
UPDATE tasks SET (work, status, scheduled_at, channel_id) =
    (SELECT work, status, scheduled_at, channel_id FROM jsonb_populate_record(NULL::tasks, %(row)s))
WHERE id = %(id)s AND status IN ('pending', 'active') RETURNING {_TASK}, {_WAKE}
"""

_RELEASE = f"SELECT {_TASK}, {_WAKE} FROM tasks WHERE id = %(id)s AND status = 'pending'"

_MOVE_ON = f"""
UPDATE tasks SET scheduled_at = %(next)s, run_count = run_count + (SELECT count(*) FROM tasks WHERE id = %(run)s)
WHERE id = %(id)s AND status = 'active' AND scheduled_at = %(was)s RETURNING {_TASK}, {_WAKE}
"""

_ASTRAY = f"""
SELECT {_TASK}, now() FROM tasks WHERE status = 'active' AND (
    scheduled_at < now() - interval '1 minute'
    OR id IN (SELECT coalesce(schedule_id, id) FROM tasks WHERE created_at > now() + interval '1 minute')
)
"""

_EARLIER_SESSION = """
SELECT turns.session_id FROM jsonb_array_elements_text(work -> 'earlier_tries') try JOIN turns ON turns.id = try::uuid
ORDER BY turns.created_at LIMIT 1
"""

_START = f"""
UPDATE tasks SET status = 'running', run_at = coalesce(run_at, now()), session_id = coalesce(
    session_id, CASE WHEN work ->> 'verify' <> '' THEN ({_EARLIER_SESSION}) END,
    CASE WHEN (work -> 'isolated')::bool THEN correlation_id END, (work ->> 'in_session')::uuid,
    (SELECT active_session_id FROM channels WHERE channels.id = channel_id)
) WHERE id = %(id)s AND (status = 'running' OR status = 'pending' AND {_DUE})
RETURNING {_TASK}, greatest(0, extract(epoch FROM now() - run_at))::float
"""

_FIRST_TRY = "SELECT turn_id FROM messages WHERE session_id = %(in)s AND turn_id = ANY(%(tries)s) ORDER BY seq LIMIT 1"

_END = f"""
UPDATE tasks SET status = %(status)s, result = %(result)s, error = %(error)s, completed_at = now()
WHERE id = %(id)s AND correlation_id = %(turn)s AND status IN ('pending', 'running', 'active')
RETURNING {_TASK}, {notify(ENDED, "id")}, CASE WHEN %(then)s <> '' THEN enqueue(%(then)s, id, id) END
"""

_RETRY = f"""
UPDATE tasks SET status = 'pending', correlation_id = %(turn)s, scheduled_at = now(),
    work = jsonb_set(work, '{{earlier_tries}}', coalesce(work -> 'earlier_tries', '[]') || to_jsonb(correlation_id)),
    (session_id, result, error, dispatch_error, run_at, completed_at) = (NULL, NULL, NULL, NULL, NULL, NULL)
WHERE id = %(id)s AND status IN ('failed', 'cancelled') RETURNING {_TASK}, {_WAKE}
"""

_MATCHING = """
FROM tasks WHERE (%(statuses)s::text[] IS NULL OR status = ANY(%(statuses)s))
    AND (%(channel)s::uuid IS NULL OR channel_id = %(channel)s)
    AND (%(schedule)s::uuid IS NULL OR schedule_id = %(schedule)s)
    AND (%(run)s::text IS NULL OR work ->> 'workflow_run_id' = %(run)s::text)
    AND (%(bot)s::text IS NULL OR %(bot)s IN (work ->> 'bot_id', work ->> 'made_by'))
"""

_MADE = """
SELECT count(*) FILTER (WHERE work ->> 'made_in' = %(turn)s::text), count(*), (
    SELECT count(*) FROM tasks WHERE status = 'active' AND work ->> 'made_by' = %(bot)s
) FROM tasks WHERE root_id = %(root)s AND work ? 'made_in'
"""

# Ages count from the newest task that is a day old, so that a clock which runs years ahead for a while deletes nothing.
_PRUNE = """
WITH old AS (
    SELECT max(created_at) - make_interval(days => %(days)s) AS cutoff
    FROM tasks WHERE created_at < now() - interval '1 day'
), runs AS (
    DELETE FROM workflow_runs USING old WHERE created_at < cutoff AND (body ->> 'completed_at')::timestamptz < cutoff
)
DELETE FROM tasks USING old WHERE status IN ('complete', 'failed', 'cancelled')
    AND created_at < cutoff AND coalesce(completed_at, created_at) < cutoff
"""

# A chat message that is answered in the background is given out as a task too, though it is only a turn.
_OF_TURN = """
SELECT json_build_object(
    'id', id, 'correlation_id', id, 'root_id', id, 'channel_id', channel_id, 'session_id', session_id,
    'task_type', 'agent', 'bot_id', request -> 'bot_id', 'prompt', request -> 'text',
    'status', CASE status WHEN 'queued' THEN 'pending' WHEN 'done' THEN 'complete' ELSE status END,
    'created_at', created_at, 'scheduled_at', created_at
)::text FROM turns WHERE id = %(id)s
"""


class TaskStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows = database.rows

    async def get(self, task_id: UUID) -> Task:
        if task := await self._one(f"SELECT {_TASK} FROM tasks WHERE id = %(id)s", {"id": task_id}):
            return task
        raise NotFoundError(f"There is no task {task_id}.", "`watchbill task list` shows them.")

    async def of_turn(self, turn_id: UUID) -> Task | None:
        task = await self._one(_OF_TURN, {"id": turn_id})
        outcome = task and await outcome_of(self._database, turn_id)
        return task.model_copy(update={"result": outcome.text, "error": outcome.error}) if task and outcome else task

    async def due(self, task_id: UUID) -> Task | None:
        return await self._one(f"SELECT {_TASK} FROM tasks WHERE id = %(id)s AND {_DUE}", {"id": task_id})

    async def astray(self) -> list[tuple[Task, datetime]]:
        """The schedules that are well overdue, or that were made or run in the future, each with the time now."""
        return [(Task.model_validate_json(task), now) for task, now in await self._rows(_ASTRAY)]

    async def find(
        self,
        statuses: Sequence[str] | None = None,
        *,
        bot_id: str | None = None,
        channel_id: UUID | None = None,
        schedule_id: UUID | None = None,
        workflow_run_id: UUID | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> tuple[list[Task], int]:
        """The newest that match, and how many match in all. A bot's tasks include those that it made for others."""
        wanted = {
            "statuses": statuses and list(statuses),
            "bot": bot_id,
            "channel": channel_id,
            "schedule": schedule_id,
        }
        values = wanted | {"run": workflow_run_id, "limit": limit, "offset": offset}
        page = f"SELECT {_TASK} {_MATCHING} ORDER BY created_at DESC LIMIT %(limit)s OFFSET %(offset)s"
        ((tasks, total),) = await self._rows(f"SELECT ARRAY({page}), (SELECT count(*) {_MATCHING})", values)
        return [Task.model_validate_json(task) for task in tasks], total

    async def made(self, bot_id: str, turn_id: UUID, root_id: UUID) -> tuple[int, int, int]:
        """How many tasks bots have made in this turn and under this root, and how many schedules the bot keeps."""
        ((in_turn, in_chain, schedules),) = await self._rows(_MADE, {"bot": bot_id, "turn": turn_id, "root": root_id})
        return in_turn, in_chain, schedules

    async def add(self, task: Task) -> Task | None:
        """None if its id is taken, its schedule has an open run, or its workflow run has stopped."""
        return await self._one(_ADD, {"row": _row(task), "lane": task.lane, "run": task.workflow_run_id})

    async def replace(self, task: Task) -> Task | None:
        """None if it has begun."""
        return await self._one(_REPLACE, {"id": task.id, "row": _row(task), "lane": task.lane})

    async def release(self, task: Task) -> None:
        """If it is pending, queue it or, if its time has not come, set its timer."""
        await self._rows(_RELEASE, {"id": task.id, "lane": task.lane})

    async def move_on(self, schedule: Task, next: datetime, run_id: UUID | None = None) -> None:
        """Set its next time, and count this run if it was made."""
        values = {"id": schedule.id, "was": schedule.scheduled_at, "next": next, "run": run_id, "lane": schedule.lane}
        await self._rows(_MOVE_ON, values)

    async def start(self, task_id: UUID) -> tuple[Task, float] | None:
        """The task, and for how many seconds it has already run. Its session is settled here, once."""
        rows = await self._rows(_START, {"id": task_id})
        return next(((Task.model_validate_json(task), seconds) for task, seconds in rows), None)

    async def first_try(self, task: Task) -> str | None:
        """The earliest of its earlier tries that left anything in its session."""
        values = {"in": task.session_id, "tries": [*task.earlier_tries]}
        return next((str(turn) for (turn,) in await self._rows(_FIRST_TRY, values)), None)

    async def end(self, task: Task, status: Status, result: str | None = None, error: str | None = None) -> Task | None:
        """None if this try had already ended."""
        ending = storable_json({"status": status, "result": result, "error": error})
        return await self._one(_END, ending | {"id": task.id, "turn": task.correlation_id, "then": task.next_job})

    async def retry(self, task: Task) -> Task | None:
        again = task.model_copy(update={"correlation_id": uuid4()})
        try:
            return await self._one(_RETRY, {"id": task.id, "turn": again.correlation_id, "lane": again.lane})
        except UniqueViolation:
            raise ConflictError("Another run of its schedule is open.", "Retry it when that one has ended.") from None

    async def note_undelivered(self, task_id: UUID, reason: str) -> None:
        await self._rows("UPDATE tasks SET dispatch_error = %(why)s WHERE id = %(id)s", {"id": task_id, "why": reason})

    async def delete(self, task_id: UUID) -> None:
        await self._rows("DELETE FROM tasks WHERE id = %(id)s", {"id": task_id})

    async def prune(self, days: int) -> None:
        """Forget the tasks and workflow runs that ended long ago. Their messages stay."""
        await self._rows(_PRUNE, {"days": days})

    async def _one(self, statement: LiteralString, values: Mapping[str, object]) -> Task | None:
        rows = await self._rows(statement, values)
        return Task.model_validate_json(rows[0][0]) if rows else None


def _row(task: Task) -> Jsonb:
    work = task.model_dump(mode="json", exclude=_COLUMNS, exclude_none=True)
    return Jsonb(storable_json(task.model_dump(mode="json", include=_COLUMNS) | {"work": work}))
