"""The jobs that interpret every workflow. A run that waits, for a step or at a gate, is only a row."""

import shlex
from typing import TYPE_CHECKING
from uuid import UUID, uuid5

from watchbill.agents.integrations.dispatchers import Delivery
from watchbill.agents.integrations.hooks import HookContext
from watchbill.agents.tasks.follow_up import deliver
from watchbill.agents.turns.once import post
from watchbill.agents.workflows.run import Run
from watchbill.agents.workflows.steps import gated_work, task_of

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime


async def _start_step(runtime: "Runtime", run_id: UUID) -> None:
    run = await runtime.workflows.get(run_id)
    if run.status == "running":
        await runtime.tasks.store.add(task_of(run))


async def _settle_step(runtime: "Runtime", task_id: UUID) -> None:
    task = await runtime.tasks.get(task_id)
    assert task.workflow_run_id
    if task.post_result and task.status != "cancelled":
        text = f"{task.title} {'is done.' if task.status == 'complete' else 'failed.'}\n\n{task.error or task.result}"
        await _post(runtime, await runtime.workflows.get(task.workflow_run_id), str(task.id), text.strip())

    def settle(run: Run) -> None:
        if run.status == "running" and run.state.task_id == task.id:
            run.settle(task)

    await runtime.workflows.change(task.workflow_run_id, settle)


async def _announce(runtime: "Runtime", run_id: UUID) -> None:
    if run := await runtime.workflows.unannounced(run_id):
        where = run.channel_id, run.session_id, run.dispatch_type, run.dispatch_config
        tell = _ask if run.status == "awaiting_approval" else _conclude
        await tell(runtime, run, Delivery(str(run.id), run.bot_id, *where))
        await runtime.workflows.note_announced(run)


async def _conclude(runtime: "Runtime", run: Run, delivery: Delivery) -> None:
    if run.status == "cancelled":
        await runtime.workflows.stop_step(run)  # Whoever cancelled it may have died first.
    ending = {"complete": "is complete.", "cancelled": "was cancelled.", "failed": f"failed. {run.error}"}
    text = f"The workflow {run.workflow_id} {ending[run.status]}"
    await _post(runtime, run, str(run.revision), text)
    facts = {"run_id": str(run.id), "workflow_id": run.workflow_id, "status": run.status}
    hook = HookContext(run.bot_id, run.session_id, run.channel_id, extra=facts)
    runtime.integrations.fire("after_workflow_complete", hook)
    results = [state.result for state in run.step_states if state.result and run.status == "complete"]
    await deliver(runtime, delivery, "\n\n".join([text, *results[-1:]]))


async def _ask(runtime: "Runtime", run: Run, delivery: Delivery) -> None:
    reason = f"The workflow {run.workflow_id} waits for approval of its step {run.step.id!r}."
    command = shlex.join(["watchbill", "workflow", "approve", str(run.id), run.step.id])
    await _post(runtime, run, str(run.revision), f"{reason} `{command}` gives it.")
    await runtime.integrations.request_approval(
        delivery,
        approval_id=f"workflow:{run.id}:{run.current_step_index}",
        tool_name=f"{run.workflow_id}: {run.step.id}",
        arguments=gated_work(run),
        reason=reason,
    )


async def _post(runtime: "Runtime", run: Run, occasion: str, text: str) -> None:
    if run.posts_progress:
        metadata = {"trigger": "workflow", "workflow_id": run.workflow_id, "workflow_run_id": str(run.id)}
        await post(runtime, uuid5(run.id, f"post {occasion}"), run.channel_id, text, metadata)


JOBS = {"step_due": _start_step, "step_ended": _settle_step, "run_stopped": _announce}
