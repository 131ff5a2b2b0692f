"""What can be done with tasks. The API, the command line and the bots' tools all call this."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.documents import Template
from watchbill.agents.catalogue.item import validated
from watchbill.agents.catalogue.secret import values_of
from watchbill.agents.channels import Channel
from watchbill.agents.tasks import times
from watchbill.agents.tasks.store import ENDED, TaskStore
from watchbill.agents.tasks.task import OPEN, Status, Task, TaskOrder, Work
from watchbill.agents.turns.log import request_cancel
from watchbill.base.errors import ConflictError, UsageError

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime


class Tasks:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self.store = TaskStore(runtime.database)
        self.get = self.store.get
        self.find = self.store.find

    async def create(self, order: TaskOrder) -> Task:
        """Store a task for any worker to run. Without a channel it has a session of its own."""
        return await self.add(await self.planned(order))

    async def add(self, task: Task) -> Task:
        return await self.store.add(task) or await self.get(task.id)

    async def planned(self, order: TaskOrder) -> Task:
        """The task that the order describes, checked, and not yet stored."""
        self._refuse_unfit(order)
        fields = {name: getattr(order, name) for name in Work.model_fields} | self._timing(order)
        fields["prompt"] = self._runtime.catalogue.hide_secrets(order.prompt)
        if order.channel_id:
            return Task(**fields, channel_id=(await self._runtime.channels.get(order.channel_id)).id)
        fields["dispatch_type"] = order.dispatch_type or "none"
        return Task(**fields, channel_id=(await self.back_room(order.bot_id)).id, isolated=True)

    async def back_room(self, bot_id: str) -> Channel:
        """The channel that holds the sessions of a bot's work that names no channel."""
        return await self._runtime.channels.open(bot_id, client_id=f"tasks:{bot_id}", name=f"Tasks of {bot_id}")

    async def changed(self, task: Task, fields: Mapping[str, Any]) -> Task:
        """The task with these fields of its order changed, checked, and not yet stored. A null clears one."""
        was = task.model_dump(include=set(Work.model_fields)) | {"channel_id": task.channel_id}
        order = validated(TaskOrder, was | dict(fields), "task")
        same_rule = (order.recurrence, order.timezone) == (task.recurrence, task.timezone)
        names = {*Work.model_fields, "channel_id"}
        if order.scheduled_at or not same_rule:
            names |= {"status", "scheduled_at", "counted_from"}
        if not order.scheduled_at and not (task.recurrence and order.recurrence):  # Only a new rule moves its time.
            order = order.model_copy(update={"scheduled_at": task.scheduled_at.isoformat()})
        planned = await self.planned(order)
        moved = {"isolated": False} if planned.channel_id != task.channel_id else {}
        return task.model_copy(update={name: getattr(planned, name) for name in names} | moved)

    async def update(self, task_id: UUID, fields: Mapping[str, Any]) -> Task:
        return await self.save(await self.changed(await self.get(task_id), fields))

    async def save(self, task: Task) -> Task:
        if saved := await self.store.replace(task):
            return saved
        raise _refusal(await self.get(task.id), "Only a pending task or a schedule can be changed.")

    async def cancel(self, task_id: UUID) -> Task:
        """Stop a task wherever it runs, or a schedule together with its open run."""
        task = await self.get(task_id)
        if not (cancelled := await self.stop(task, "cancelled")):
            raise _refusal(await self.get(task_id), "It cannot be cancelled.")
        if task.recurrence:
            for run in (await self.find(OPEN, schedule_id=task.id))[0]:
                await self.stop(run, "cancelled")
        return cancelled

    async def stop(self, task: Task, status: Status, reason: str | None = None) -> Task | None:
        """End a task from outside. None if it had ended."""
        stopped = await self.store.end(task, status, error=reason)
        await request_cancel(self._runtime.database, task.correlation_id)
        return stopped

    async def retry(self, task_id: UUID) -> Task:
        """Run a failed or cancelled task again, as a new turn."""
        task = await self.get(task_id)
        if task.workflow_run_id:
            raise ConflictError("That task is a step of a workflow.", "Retry the step: `watchbill workflow retry`.")
        if task.recurrence:
            raise ConflictError("That task is a schedule.", "Retry one of its runs, or add the schedule again.")
        if again := await self.store.retry(task):
            return again
        raise _refusal(task, "Only a failed or cancelled task can be retried.")

    async def delete(self, task_id: UUID) -> None:
        """Its messages stay."""
        task = await self.get(task_id)
        if task.workflow_run_id and not (await self._runtime.workflows.get(task.workflow_run_id)).completed_at:
            raise ConflictError("That task is a step of a workflow that has not ended.", "Cancel the run first.")
        with suppress(ConflictError):
            await self.cancel(task_id)
        await self.store.delete(task_id)

    async def wait(self, task_id: UUID) -> Task:
        """The task once it has ended."""
        return await self._runtime.notices.until(ENDED, str(task_id), lambda: self._if_ended(task_id))

    async def mend_timers(self) -> None:
        """When the clock is set back, a timer can go off unheeded, or be left waiting for a time years away."""
        for schedule, now in await self.store.astray():
            was, due = schedule.scheduled_at, schedule.next_run(now)
            if not now < was <= due:
                await self.store.move_on(schedule, min(was, due))

    async def _if_ended(self, task_id: UUID) -> Task | None:
        task = await self.get(task_id)
        return None if task.status in OPEN else task

    def _refuse_unfit(self, order: TaskOrder) -> None:
        catalogue = self._runtime.catalogue
        catalogue.get(Bot, order.bot_id)
        if order.prompt_template_id:
            catalogue.get(Template, order.prompt_template_id)
        elif not (order.prompt or order.workspace_file_path):
            raise UsageError("The task has no prompt.", "Say what the bot is to do.")
        values_of(catalogue, order.execution_config.allowed_secrets)
        if (folder := order.working_directory) and not (Path(folder).is_absolute() and Path(folder).is_dir()):
            raise UsageError(f"The working directory {folder} is not the whole path of a folder that exists.")

    def _timing(self, order: TaskOrder) -> dict[str, Any]:
        now, zone = datetime.now(UTC), order.timezone or times.default_zone(self._runtime.settings)
        first = times.moment(order.scheduled_at, zone, now) if order.scheduled_at else None
        if not order.recurrence:
            return {"scheduled_at": first or now}
        following = times.next_time(order.recurrence, zone, now, now)
        return {"status": "active", "timezone": zone, "scheduled_at": first or following, "counted_from": first or now}


def _refusal(task: Task, rule: str) -> ConflictError:
    return ConflictError(f"The task is {task.status}.", rule)
