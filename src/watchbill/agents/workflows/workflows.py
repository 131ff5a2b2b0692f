"""What can be done with workflows' runs. The API, the command line, the bots' tool and heartbeats all call this."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.secret import values_of
from watchbill.agents.database.notices import notify
from watchbill.agents.jobs.settings import WorkSettings
from watchbill.agents.tasks.task import OPEN
from watchbill.agents.workflows.definition import Workflow
from watchbill.agents.workflows.run import Run, StepState, Trigger
from watchbill.base.errors import NotFoundError, UsageError
from watchbill.base.text import storable_json

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_CHANGED = "workflow_run_changed"
_THEN = f"""
enqueue(CASE status WHEN 'running' THEN 'step_due' ELSE 'run_stopped' END, id, id), {notify(_CHANGED, "id")}
"""

_ADD = f"""
INSERT INTO workflow_runs VALUES (%(id)s, %(workflow_id)s, %(channel_id)s, %(status)s, 0, %(body)s, %(created_at)s)
ON CONFLICT DO NOTHING RETURNING {_THEN}
"""

_SAVE = f"""
UPDATE workflow_runs SET status = %(status)s, revision = %(revision)s, body = %(body)s
WHERE id = %(id)s AND revision = %(revision)s - 1 RETURNING {_THEN}
"""

_UNANNOUNCED = """
SELECT body::text FROM workflow_runs WHERE id = %(id)s AND status <> 'running' AND announced IS DISTINCT FROM revision
"""

_FIND = """
SELECT body::text FROM workflow_runs
WHERE (%(workflow)s::text IS NULL OR workflow_id = %(workflow)s) AND (%(status)s::text IS NULL OR status = %(status)s)
ORDER BY created_at DESC LIMIT %(limit)s
"""


class Workflows:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._rows = runtime.database.rows

    async def trigger(
        self, workflow_id: str, trigger: Trigger, *, by: Literal["api", "tool", "heartbeat"] = "api", **fields: Any
    ) -> Run:
        """Start a run of the workflow as it is now. `fields` are the run's own, such as what it inherits."""
        catalogue, channels = self._runtime.catalogue, self._runtime.channels
        workflow = catalogue.get(Workflow, workflow_id)
        params = workflow.check(by, storable_json(trigger.params))
        channel = await channels.get(trigger.channel_id) if trigger.channel_id else None
        bot_id = trigger.bot_id or workflow.defaults.bot_id or (channel.bot_id if channel else "default")
        try:
            values_of(catalogue, workflow.secrets)
            for name in {bot_id, *(step.bot_id or bot_id for step in workflow.steps)}:
                catalogue.get(Bot, name)
        except NotFoundError as error:
            raise UsageError(f"The workflow {workflow.id!r} cannot run. {error.cause}", error.next_step) from None
        mode = trigger.session_mode or workflow.session_mode
        usual: dict[str, Any] = {"budget": workflow.budget, "dispatch_type": "" if channel else "none"}
        run = Run(
            workflow_id=workflow.id,
            definition=workflow,
            params={name: catalogue.hide_secrets(v) if isinstance(v, str) else v for name, v in params.items()},
            bot_id=bot_id,
            channel_id=(channel or await self._runtime.tasks.back_room(bot_id)).id,
            session_mode=mode,
            session_id=uuid4() if mode == "shared" and not channel else None,
            posts_progress=bool(channel),
            triggered_by=by,
            step_states=[StepState(id=step.id) for step in workflow.steps],
            most_tries=self._runtime.settings.section(WorkSettings).workflow_max_task_executions,
            **usual | fields,
        )
        run.proceed()
        await self._rows(_ADD, _row(run))
        return run

    async def get(self, run_id: UUID) -> Run:
        if rows := await self._rows("SELECT body::text FROM workflow_runs WHERE id = %(id)s", {"id": run_id}):
            return Run.model_validate_json(rows[0][0])
        raise NotFoundError(f"There is no workflow run {run_id}.", "`watchbill workflow runs` shows them.")

    async def unannounced(self, run_id: UUID) -> Run | None:
        """The run, if it has ended or waits at a gate, and that has not been told."""
        rows = await self._rows(_UNANNOUNCED, {"id": run_id})
        return Run.model_validate_json(rows[0][0]) if rows else None

    async def note_announced(self, run: Run) -> None:
        await self._rows(
            "UPDATE workflow_runs SET announced = %(at)s WHERE id = %(id)s", {"id": run.id, "at": run.revision}
        )

    async def runs(self, workflow_id: str | None = None, *, status: str | None = None, limit: int = 50) -> list[Run]:
        """Newest first."""
        values = storable_json({"workflow": workflow_id, "status": status, "limit": limit})
        return [Run.model_validate_json(body) for (body,) in await self._rows(_FIND, values)]

    async def approve(self, run_id: UUID, index: int, *, by: str) -> Run:
        return await self.change(run_id, lambda run: run.decide(index, approved=True, by=by))

    async def skip(self, run_id: UUID, index: int, *, by: str) -> Run:
        """Pass over the step that waits for approval."""
        return await self.change(run_id, lambda run: run.decide(index, approved=False, by=by))

    async def decide(self, approval_id: str, approved: bool, by: str) -> Run:
        """For the id, `workflow:RUN:INDEX`, by which an integration was asked."""
        try:
            _, run, index = approval_id.split(":")
            gate = UUID(run), int(index)
        except ValueError:
            raise NotFoundError(f"There is no approval {approval_id!r}.") from None
        return await (self.approve if approved else self.skip)(*gate, by=by)

    async def retry(self, run_id: UUID, index: int) -> Run:
        return await self.change(run_id, lambda run: run.retry(index))

    async def cancel(self, run_id: UUID) -> Run:
        run = await self.change(run_id, Run.cancel)
        await self.stop_step(run)
        return run

    async def stop_step(self, run: Run) -> None:
        for task in (await self._runtime.tasks.find(OPEN, workflow_run_id=run.id))[0]:
            await self._runtime.tasks.stop(task, "cancelled")

    async def wait(self, run_id: UUID) -> Run:
        """The run once it has ended, or waits for approval."""

        async def if_stopped() -> Run | None:
            run = await self.get(run_id)
            return None if run.status == "running" else run

        return await self._runtime.notices.until(_CHANGED, str(run_id), if_stopped)

    async def change(self, run_id: UUID, change: Callable[[Run], None]) -> Run:
        """Of two changes at once, the second is worked out again from the result of the first."""
        while True:
            run = await self.get(run_id)
            before = run.model_copy(deep=True)
            change(run)
            if run == before:
                return run
            run.revision += 1
            if await self._rows(_SAVE, _row(run)):
                return run


def _row(run: Run) -> dict[str, object]:
    """A step must remember which keys it set, since it takes the others from the defaults."""
    body = run.model_dump(mode="json") | {"definition": run.definition.model_dump(mode="json", exclude_unset=True)}
    columns = {"id", "workflow_id", "channel_id", "status", "revision", "created_at"}
    return run.model_dump(include=columns) | {"body": Jsonb(storable_json(body))}
