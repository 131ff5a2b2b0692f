"""Where a result that nobody waits for goes: the channel, an integration, or another turn.

The ids of posts and further tasks are derived from the turn's, so a job that runs again adds nothing.
"""

import logging
from typing import TYPE_CHECKING
from uuid import UUID, uuid5

from watchbill.agents.database.connection import DatabaseError
from watchbill.agents.integrations.dispatchers import Delivery
from watchbill.agents.integrations.hooks import HookContext
from watchbill.agents.integrations.hub import delivery_of
from watchbill.agents.tasks.task import OPEN, Task
from watchbill.agents.turns.log import TurnLog
from watchbill.agents.turns.once import outcome_of, post
from watchbill.base.errors import WatchbillError
from watchbill.base.text import one_line, shorten

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

log = logging.getLogger(__name__)

_MOST_QUOTED = 20_000


async def _follow_up(runtime: "Runtime", task_id: UUID) -> None:
    task = await runtime.tasks.get(task_id)
    if task.status in (*OPEN, "cancelled"):
        return
    text = (task.result or "") if task.status == "complete" else f"The task {task.label!r} failed. {task.error}"
    if task.callback:
        prompt = f"The task that you handed to {task.bot_id} has ended. It reports:\n\n{shorten(text, _MOST_QUOTED)}"
        reply = task.callback.offspring(uuid5(task.correlation_id, "callback"), prompt=prompt, parent_task_id=task.id)
        await runtime.tasks.store.add(reply)
    elif text:
        await report(runtime, task, text)
        if task.trigger_rag_loop and task.status == "complete":
            await respond(runtime, task, text)


async def _reply(runtime: "Runtime", turn_id: UUID) -> None:
    """To a message that came through an integration."""
    turn, outcome = await TurnLog.find(runtime.database, turn_id), await outcome_of(runtime.database, turn_id)
    if turn and outcome:
        excuse = f"I could not answer. {one_line(outcome.error or 'The turn was cancelled.')}"
        await deliver(runtime, delivery_of(turn), outcome.text if outcome.status == "done" else excuse)


async def report(runtime: "Runtime", task: Task, text: str, *, name: str = "result") -> None:
    """Put the text in the task's channel, unless the turn itself is there, and send it to its integration."""
    if task.post_result:
        metadata = {"trigger": task.task_type, "task_id": str(task.id), "bot_id": task.bot_id}
        await post(runtime, uuid5(task.correlation_id, name), task.channel_id, text, metadata)
    where = task.channel_id, task.session_id, task.dispatch_type, task.dispatch_config
    if reason := await deliver(runtime, Delivery(str(task.id), task.bot_id, *where, task.prompt), text):
        await runtime.tasks.store.note_undelivered(task.id, reason)


async def deliver(runtime: "Runtime", delivery: Delivery, text: str) -> str:
    """Why it could not be delivered, if so. That fails no task: its work is done."""
    try:
        await runtime.integrations.deliver(delivery, text)
    except DatabaseError:
        raise
    except WatchbillError as error:
        log.warning("The result of %s was not delivered. %s", delivery.id, error.cause)
        return runtime.catalogue.hide_secrets(error.cause)
    return ""


async def respond(runtime: "Runtime", task: Task, text: str) -> None:
    """One more turn, in which the bot may act on the result."""
    prompt = (
        f"Your task {task.label!r} has ended. Act on its result if that is needed:\n\n{shorten(text, _MOST_QUOTED)}"
    )
    await runtime.tasks.store.add(task.sequel(uuid5(task.correlation_id, "response"), prompt=prompt))


def tell_hooks(runtime: "Runtime", task: Task) -> None:
    facts = {"task_id": str(task.id), "task_type": task.task_type, "status": task.status}
    context = HookContext(
        task.bot_id, task.session_id, task.channel_id, correlation_id=task.correlation_id, extra=facts
    )
    runtime.integrations.fire("after_task_complete", context)


JOBS = {"task_ended": _follow_up, "reply_due": _reply}
