"""The jobs that bring a task to its end: waiting for its time, and playing its turn."""

import asyncio
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from uuid import UUID, uuid5

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.carapace import Carapace, resolve
from watchbill.agents.catalogue.documents import Template
from watchbill.agents.database.connection import DatabaseError
from watchbill.agents.folders import Folders
from watchbill.agents.jobs.settings import WorkSettings
from watchbill.agents.messages import ToolCall
from watchbill.agents.tasks.follow_up import tell_hooks
from watchbill.agents.tasks.task import Status, Task
from watchbill.agents.turns.log import request_cancel
from watchbill.agents.turns.once import KnownTurn, Outcome
from watchbill.agents.turns.player import explained
from watchbill.agents.turns.request import RunBudget, TurnRequest
from watchbill.base.errors import WatchbillError

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_STATUS_OF_TURN: dict[str, Status] = {"done": "complete", "failed": "failed", "cancelled": "cancelled"}


async def _when_due(runtime: "Runtime", task_id: UUID) -> None:
    store = runtime.tasks.store
    task = await store.due(task_id)
    if task and task.status == "active":
        run_id = uuid5(task.id, task.scheduled_at.astimezone(UTC).isoformat())
        await store.add(task.offspring(run_id, schedule_id=task.id, root_id=run_id))
        await store.move_on(task, task.next_run(max(datetime.now(UTC), task.scheduled_at)), run_id)
    else:
        await store.release(task or await store.get(task_id))


async def _play(runtime: "Runtime", task_id: UUID) -> None:
    store = runtime.tasks.store
    if not (started := await store.start(task_id)):
        await _stop_if_unwanted(runtime, task_id)
        await store.release(await store.get(task_id))  # The clock may have been set back since it was queued.
        return
    task, seconds_gone = started
    try:
        outcome = await _outcome(runtime, task, seconds_gone)
    except DatabaseError:
        raise
    except Exception as error:  # Whatever it was, the task must not stay running.
        outcome = Outcome("failed", "", str(explained(error)))
    hide = runtime.catalogue.hide_secrets
    reason = outcome.error and hide(outcome.error)
    if ended := await store.end(task, _STATUS_OF_TURN[outcome.status], hide(outcome.text), reason):
        tell_hooks(runtime, ended)


async def _outcome(runtime: "Runtime", task: Task, seconds_gone: float) -> Outcome:
    channel = await runtime.channels.get(task.channel_id)
    named = None if task.session_id == channel.active_session_id else task.session_id
    request = _request(runtime, task)
    request.validate()
    request = runtime.placed(request)
    if task.earlier_tries:
        request.first_attempt_id = await runtime.tasks.store.first_try(task)
    turn = KnownTurn(runtime, task.correlation_id, await runtime.channels.session(channel, named), request)
    await turn.begin()
    await _stop_if_unwanted(runtime, task.id, turn.id)
    default = runtime.settings.section(WorkSettings).task_max_run_seconds
    limit = task.max_run_seconds or channel.config.task_max_run_seconds or default
    try:
        async with asyncio.timeout(limit - seconds_gone):
            return await turn.outcome()
    except TimeoutError:
        await request_cancel(runtime.database, turn.id)
    late = await turn.outcome()
    return (
        Outcome("failed", late.text, f"It timed out after {limit:g} seconds.") if late.status == "cancelled" else late
    )


async def _stop_if_unwanted(runtime: "Runtime", task_id: UUID, turn_id: UUID | None = None) -> None:
    """A task can be cancelled in the moment before its turn is stored."""
    task = await runtime.tasks.get(task_id)
    if task.status != "running" or turn_id not in (None, task.correlation_id):
        await request_cancel(runtime.database, turn_id or task.correlation_id)


def _request(runtime: "Runtime", task: Task) -> TurnRequest:
    execution = task.execution_config
    # A step has one turn, so its carapaces' skills are given whole.
    worn = resolve(execution.carapaces, runtime.catalogue.all(Carapace)) if task.workflow_run_id else []
    return TurnRequest(
        _prompt(runtime, task),
        task.bot_id,
        model=task.model_override or execution.model_override,
        provider_id=execution.model_provider_id_override,
        fallback_models=[fallback.model_dump() for fallback in execution.fallback_models],
        cwd=task.working_directory,
        max_iterations=runtime.settings.run_max_iterations if task.verify else None,
        metadata={"trigger": task.task_type, "task_id": str(task.id)},
        unattended=True,
        preamble=execution.system_preamble,
        tools=[*execution.tools],
        skills=[*execution.skills, *(skill.id for carapace in worn for skill in carapace.skills)],
        carapaces=[*execution.carapaces],
        call=ToolCall(f"call_{task.correlation_id.hex}", call.name, call.arguments) if (call := task.call) else None,
        attempt_id=str(task.correlation_id),
        task_class=task.task_class or None,
        task_id=task.id,
        verify=task.verify,
        escalate=[*task.escalate],
        protect=[*task.protect],
        budget=RunBudget(str(task.root_id), task.budget.usd, task.budget.tokens),
        secrets=[*execution.allowed_secrets],
        dispatch_type=task.dispatch_type,
        dispatch_config=task.dispatch_config,
    )


def _prompt(runtime: "Runtime", task: Task) -> str:
    text = ""
    if name := task.workspace_file_path.removeprefix("/workspace/"):
        folders = Folders.of(runtime.catalogue.get(Bot, task.bot_id), runtime.settings)
        text = folders.read(folders.root / name) or folders.read(folders.own / name)
    if not text and (template := runtime.catalogue.all(Template).get(task.prompt_template_id)):
        text = template.content
    if not (text or task.prompt):
        raise WatchbillError(f"The prompt {name or task.prompt_template_id!r} is missing or empty.")
    return text or task.prompt


JOBS = {"task_due": _when_due, "task": _play}
