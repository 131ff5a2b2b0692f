"""What can be done with a channel's heartbeat."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

from msgspec import Struct
from psycopg.types.json import Jsonb

from watchbill.agents.catalogue.documents import Template
from watchbill.agents.catalogue.item import validated
from watchbill.agents.channels import Channel
from watchbill.agents.heartbeats.briefing import Beat, briefing
from watchbill.agents.heartbeats.config import HeartbeatConfig, HeartbeatSettings, Timetable
from watchbill.agents.tasks.task import Execution, Task
from watchbill.agents.workflows.definition import Workflow
from watchbill.agents.workflows.run import Trigger
from watchbill.base.errors import ConflictError, WatchbillError

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_TIMER = "CASE WHEN next_run_at IS NOT NULL THEN enqueue('heartbeat_due', channel_id, NULL, next_run_at) END"

_SAVE = f"""
INSERT INTO heartbeats VALUES (%(id)s, %(config)s, %(next)s)
ON CONFLICT (channel_id) DO UPDATE SET config = excluded.config, next_run_at = excluded.next_run_at RETURNING {_TIMER}
"""

_MOVE_ON = f"""
UPDATE heartbeats SET next_run_at = %(next)s WHERE channel_id = %(id)s AND next_run_at = %(was)s RETURNING {_TIMER}
"""

_HISTORY = """
(SELECT id, status, created_at, completed_at, result, error FROM tasks
 WHERE schedule_id = %(id)s ORDER BY created_at DESC LIMIT %(limit)s)
UNION ALL
(SELECT id, status, created_at, (body ->> 'completed_at')::timestamptz, NULL, body ->> 'error' FROM workflow_runs
 WHERE channel_id = %(id)s AND body ->> 'triggered_by' = 'heartbeat' ORDER BY created_at DESC LIMIT %(limit)s)
ORDER BY created_at DESC LIMIT %(limit)s
"""

_ENDED = ("complete", "failed", "cancelled")


class Heartbeat(Struct):
    channel_id: UUID
    config: HeartbeatConfig
    next_run_at: datetime | None
    failures: int
    """How many of the latest runs failed."""
    history: list[Beat]

    def public(self) -> dict[str, Any]:
        state = {"channel_id": self.channel_id, "next_run_at": self.next_run_at, "consecutive_failures": self.failures}
        return self.config.model_dump(mode="json") | state | {"history": self.history}


class Heartbeats:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._rows = runtime.database.rows

    async def get(self, channel_id: UUID) -> Heartbeat:
        """Every channel has one, which is off until it is set up."""
        rows = await self._rows(
            "SELECT config, next_run_at FROM heartbeats WHERE channel_id = %(id)s", {"id": channel_id}
        )
        stored, due = rows[0] if rows else ({}, None)
        config, history = HeartbeatConfig.model_validate(stored), await self.history(channel_id)
        failures = len(list(takewhile(lambda beat: beat.status == "failed", history)))
        if due and failures and history[0].run_at < datetime.now(UTC):  # Or the clock was ahead then.
            due = max(due, Timetable(config, self._runtime.settings).after_failures(history[0].run_at, failures))
        return Heartbeat(channel_id, config, due, failures, history)

    async def channel_ids(self) -> list[UUID]:
        """Of the channels whose heartbeat has been set up, the next to run first."""
        return [row[0] for row in await self._rows("SELECT channel_id FROM heartbeats ORDER BY next_run_at")]

    async def history(self, channel_id: UUID, limit: int = 20) -> list[Beat]:
        """Newest first. Each is a task, or a run of the heartbeat's workflow."""
        return [Beat(*row) for row in await self._rows(_HISTORY, {"id": channel_id, "limit": limit})]

    async def configure(self, channel: Channel, fields: Mapping[str, Any]) -> Heartbeat:
        """Set these keys, and leave the others. A null puts a key back to its default."""
        was = (await self.get(channel.id)).config.model_dump(mode="json", exclude_defaults=True)
        config = validated(HeartbeatConfig, was | dict(fields), "heartbeat")
        if config.enabled and config.workflow_id:
            self._runtime.catalogue.get(Workflow, config.workflow_id).check("heartbeat", {})
        if config.enabled and config.prompt_template_id:
            self._runtime.catalogue.get(Template, config.prompt_template_id)
        due = Timetable(config, self._runtime.settings).next_run(datetime.now(UTC)) if config.enabled else None
        stored = Jsonb(config.model_dump(mode="json", exclude_defaults=True))
        await self._rows(_SAVE, {"id": channel.id, "config": stored, "next": due})
        return await self.get(channel.id)

    async def fire(self, channel: Channel) -> Heartbeat:
        """Run it now, whatever the hour, and even if it is off."""
        if not await self.begin(await self.get(channel.id), uuid4()):
            raise ConflictError("The heartbeat's last run has not ended.")
        return await self.get(channel.id)

    async def begin(self, heartbeat: Heartbeat, run_id: UUID) -> bool:
        """Start a run, unless one is open. Asking twice with one id starts one."""
        if any(beat.status not in _ENDED for beat in heartbeat.history):
            return False
        config, channel = heartbeat.config, await self._runtime.channels.get(heartbeat.channel_id)
        task = await self._task(heartbeat, channel, run_id)
        if not config.workflow_id:
            return bool(await self._runtime.tasks.store.add(task))
        trigger = Trigger(channel_id=channel.id, session_mode=config.workflow_session_mode)
        destination = {"dispatch_type": task.dispatch_type}
        try:
            await self._runtime.workflows.trigger(config.workflow_id, trigger, by="heartbeat", id=run_id, **destination)
        except WatchbillError as error:
            if error.http_status >= 500:
                raise
            # A refusal belongs in the history, where it also counts towards backing off.
            await self._runtime.tasks.store.add(task.model_copy(update={"status": "failed", "error": str(error)}))
        return True

    async def due_at(self, channel_id: UUID) -> datetime | None:
        """The time that its timer was set for, if that has come."""
        statement = "SELECT next_run_at FROM heartbeats WHERE channel_id = %(id)s AND next_run_at <= now()"
        return next((due for (due,) in await self._rows(statement, {"id": channel_id})), None)

    async def move_on(self, channel_id: UUID, was: datetime, next: datetime) -> None:
        await self._rows(_MOVE_ON, {"id": channel_id, "was": was, "next": next})

    async def mend_timers(self) -> None:
        """When the clock is set back, a timer can go off unheeded, or be left waiting for a time years away."""
        statement = "SELECT channel_id, config, next_run_at, now() FROM heartbeats WHERE next_run_at IS NOT NULL"
        for channel_id, config, was, now in await self._rows(statement):
            due = Timetable(HeartbeatConfig.model_validate(config), self._runtime.settings).next_run(now)
            if not now - timedelta(minutes=1) < was <= due:
                await self.move_on(channel_id, was, min(was, due))

    async def _task(self, heartbeat: Heartbeat, channel: Channel, run_id: UUID) -> Task:
        config, settings = heartbeat.config, self._runtime.settings.section(HeartbeatSettings)
        entries = await self._runtime.channels.history(channel.active_session_id, limit=40)
        optional = config.dispatch_mode == "optional"
        execution = Execution(
            model_override=config.model,
            model_provider_id_override=config.model_provider_id,
            fallback_models=config.fallback_models,
            system_preamble=briefing(config, settings, channel.name, heartbeat.history, entries),
            tools=("post_heartbeat_to_channel",) if optional else (),
        )
        return Task(
            **config.model_dump(include={"prompt_template_id", "workspace_file_path", "max_run_seconds", "budget"}),
            id=run_id,
            title=f"Heartbeat of {channel.name}"[:500],
            task_type="heartbeat",
            prompt=self._runtime.catalogue.hide_secrets(config.prompt) or settings.heartbeat_default_prompt,
            bot_id=channel.bot_id,
            channel_id=channel.id,
            schedule_id=channel.id,
            execution_config=execution,
            dispatch_type="" if config.dispatch_results else "none",
            trigger_rag_loop=config.trigger_response,
            isolated=True,
            post_result=True,
            then="heartbeat_ended",
        )
