"""The tools with which a bot schedules work, hands it on, and looks after it."""

from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from watchbill.agents.catalogue.carapace import Delegate
from watchbill.agents.catalogue.item import validated
from watchbill.agents.catalogue.values import Fallback
from watchbill.agents.jobs.settings import WorkSettings
from watchbill.agents.jobs.worker import live_workers
from watchbill.agents.messages import ToolResult
from watchbill.agents.tasks.lineage import Lineage, refuse_rapid
from watchbill.agents.tasks.task import OPEN, Execution, Task, TaskOrder
from watchbill.agents.tools.tool import Tool, as_json
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.text import shorten

_WHEN = "'+30m', '+2h', '+1d', or an ISO 8601 time"
_SHOWN = {"id", "status", "bot_id", "title", "scheduled_at", "recurrence", "timezone", "error"}


class _Timing(BaseModel):
    title: str | None = None
    workspace_file_path: str | None = Field(default=None, description="A file to read the prompt from at each run")
    scheduled_at: str | None = Field(default=None, description=_WHEN)
    recurrence: str | None = Field(default=None, description="An interval such as '+1d', or cron such as '0 9 * * 1-5'")
    timezone: str | None = Field(default=None, description="Such as Europe/Lisbon")
    max_run_seconds: int | None = None


class ScheduleTask(_Timing):
    """Have a prompt run in this channel: now, later, or again and again."""

    prompt: str
    bot_id: str | None = Field(default=None, description="One of your delegates; by default you")
    trigger_rag_loop: bool = Field(default=False, description="Get one more turn, on the result")


async def _schedule_task(turn: Turn, given: ScheduleTask) -> ToolResult:
    lineage = await Lineage.of(turn)
    fields = given.model_dump() | {"bot_id": turn.bot.id, "channel_id": turn.channel.id}
    if given.bot_id and given.bot_id != turn.bot.id:
        delegate = lineage.delegate(given.bot_id)
        return await _add(lineage, fields | _in_hands_of(delegate, turn), depth=lineage.deeper())
    return await _add(lineage, fields)


class DelegateToAgent(BaseModel):
    """Hand work to one of your delegates. It runs in the background and sees only the prompt: do not wait for it."""

    bot_id: str
    prompt: str
    scheduled_at: str | None = Field(default=None, description=_WHEN)
    notify_parent: bool = Field(
        default=True, description="Get the result in a later turn. If false it goes to the channel"
    )
    model_tier: Literal["free", "fast", "standard", "capable", "frontier"] | None = None


async def _delegate_to_agent(turn: Turn, given: DelegateToAgent) -> ToolResult:
    lineage = await Lineage.of(turn)
    fields = given.model_dump(include={"prompt", "scheduled_at"}) | {"channel_id": turn.channel.id}
    fields |= _in_hands_of(lineage.delegate(given.bot_id), turn, given.model_tier) | {"task_type": "delegation"}
    callback = lineage.callback() if given.notify_parent else None
    return await _add(lineage, fields, depth=lineage.deeper(), isolated=True, post_result=True, callback=callback)


def _in_hands_of(delegate: Delegate, turn: Turn, tier: str | None = None) -> dict[str, Any]:
    """A carapace as a delegate is the same bot, wearing it. A tier that names no model leaves the bot its own."""
    tier = tier or delegate.model_tier or ""
    general = getattr(turn.settings.section(WorkSettings), f"model_tier_{tier}", "")
    model = Fallback.model_validate(turn.channel.config.model_tier_overrides.get(tier) or general)
    execution = Execution(
        model_override=model.model,
        model_provider_id_override=model.provider_id,
        carapaces=(delegate.id,) if delegate.type == "carapace" else (),
    )
    return {"bot_id": delegate.id if delegate.type == "bot" else turn.bot.id, "execution_config": execution}


async def _add(lineage: Lineage, order: dict[str, Any], **fields: object) -> ToolResult:
    runtime = lineage.turn.runtime
    task = await runtime.tasks.planned(validated(TaskOrder, order, "task"))
    await lineage.admit(task)
    parent = {"parent_task_id": lineage.turn.request.task_id}
    task = await runtime.tasks.add(task.model_copy(update=lineage.inherited() | parent | fields))
    note = {} if await live_workers(runtime) else {"note": "It waits until `watchbill up` or a worker runs."}
    return ToolResult(as_json(task_id=task.id, status=task.status, scheduled_at=task.scheduled_at, **note))


class ListTasks(BaseModel):
    """List your open tasks and schedules."""

    task_id: UUID | None = None
    bot_id: str | None = None
    include_completed: bool = False
    include_internal: bool = Field(
        default=False, description="Also callbacks, heartbeats, steps, and runs of schedules"
    )


async def _list_tasks(turn: Turn, given: ListTasks) -> ToolResult:
    if given.task_id:
        return await _get_task_result(turn, GetTaskResult(task_id=given.task_id))
    tasks, _ = await turn.runtime.tasks.find(None if given.include_completed else OPEN, bot_id=turn.bot.id, limit=500)
    shown = [
        _shown(task, prompt=shorten(task.prompt, 200))
        for task in tasks
        if given.bot_id in (None, task.bot_id) and (given.include_internal or not _is_internal(task))
    ]
    return ToolResult(as_json(tasks=shown[:50], total=len(shown)))


def _is_internal(task: Task) -> bool:
    return bool(task.schedule_id or task.workflow_run_id or task.task_type == "callback")


class GetTaskResult(BaseModel):
    """Get the status and the result of one of your tasks."""

    task_id: UUID


async def _get_task_result(turn: Turn, given: GetTaskResult) -> ToolResult:
    task = await _own(turn, given.task_id)
    return ToolResult(as_json(task=_shown(task, prompt=task.prompt, result=task.result)))


class CancelTask(BaseModel):
    """Cancel one of your tasks or schedules."""

    task_id: UUID


async def _cancel_task(turn: Turn, given: CancelTask) -> ToolResult:
    task = await turn.runtime.tasks.cancel((await _own(turn, given.task_id)).id)
    return ToolResult(as_json(task_id=task.id, status=task.status))


class UpdateTask(_Timing):
    """Change a pending task or a schedule that you made. An empty recurrence makes it run only once more."""

    task_id: UUID
    prompt: str | None = None


async def _update_task(turn: Turn, given: UpdateTask) -> ToolResult:
    tasks, old = turn.runtime.tasks, await _own(turn, given.task_id)
    if old.made_by != turn.bot.id or _is_internal(old):  # It may carry tools, secrets or a folder that the bot lacks.
        raise WatchbillError("You did not make that task, so you may cancel it but not change it.")
    task = await tasks.changed(old, given.model_dump(exclude={"task_id"}, exclude_none=True))
    if task.recurrence and old.recurrence:
        refuse_rapid(task)
    elif task.recurrence:
        await (await Lineage.of(turn)).admit(task)
    return ToolResult(as_json(task=_shown(await tasks.save(task))))


async def _own(turn: Turn, task_id: UUID) -> Task:
    task = await turn.runtime.tasks.get(task_id)
    if turn.bot.id not in (task.bot_id, task.made_by):
        raise NotFoundError(f"You have no task {task_id}.", "list_tasks shows yours.")
    return task


def _shown(task: Task, **more: object) -> dict[str, object]:
    return {key: value for key, value in (task.model_dump(mode="json", include=_SHOWN) | more).items() if value}


TOOLS = [
    Tool.typed("schedule_task", ScheduleTask, _schedule_task),
    Tool.typed("delegate_to_agent", DelegateToAgent, _delegate_to_agent),
    Tool.typed("list_tasks", ListTasks, _list_tasks),
    Tool.typed("get_task_result", GetTaskResult, _get_task_result),
    Tool.typed("cancel_task", CancelTask, _cancel_task),
    Tool.typed("update_task", UpdateTask, _update_task),
]
