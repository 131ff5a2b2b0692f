"""The jobs of a heartbeat, and the tools of its runs."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING
from uuid import UUID, uuid5

from pydantic import BaseModel, Field

from watchbill.agents.heartbeats.briefing import is_news
from watchbill.agents.heartbeats.config import Timetable
from watchbill.agents.messages import ToolResult
from watchbill.agents.tasks.follow_up import report, respond
from watchbill.agents.tools.tool import Tool, as_json
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_POST = "post_heartbeat_to_channel"


async def _when_due(runtime: "Runtime", channel_id: UUID) -> None:
    heartbeats = runtime.heartbeats
    if not (due := await heartbeats.due_at(channel_id)):
        return
    heartbeat, now = await heartbeats.get(channel_id), max(datetime.now(UTC), due)
    timetable = Timetable(heartbeat.config, runtime.settings)
    # After downtime, the hour is no longer the one that the timer was set for.
    if heartbeat.next_run_at and heartbeat.next_run_at <= now and not timetable.is_quiet(now):
        await heartbeats.begin(heartbeat, uuid5(channel_id, due.astimezone(UTC).isoformat()))
    await heartbeats.move_on(channel_id, due, timetable.next_run(now))


async def _when_ended(runtime: "Runtime", task_id: UUID) -> None:
    task = await runtime.tasks.get(task_id)
    if task.status == "complete" and task.result and is_news(task.result):
        if _POST not in task.execution_config.tools:
            await report(runtime, task, task.result)
        if task.trigger_rag_loop:
            await respond(runtime, task, task.result)


class PostHeartbeat(BaseModel):
    """Post a message to the channel. Use it only for something worth a person's attention."""

    message: str = Field(pattern=r"\S")


async def _post(turn: Turn, given: PostHeartbeat) -> ToolResult:
    task = turn.request.task_id and await turn.runtime.tasks.get(turn.request.task_id)
    if not task or task.task_type != "heartbeat":
        raise WatchbillError("This turn is no heartbeat.", "Simply reply.")
    await report(turn.runtime, task, turn.runtime.catalogue.hide_secrets(given.message), name=given.message)
    return ToolResult(as_json(ok=True))


class GetLastHeartbeat(BaseModel):
    """Get the latest runs of this channel's heartbeat."""

    limit: int = Field(default=1, ge=1, le=20)


async def _get_last(turn: Turn, given: GetLastHeartbeat) -> ToolResult:
    history = await turn.runtime.heartbeats.history(turn.channel.id, given.limit + 1)
    return ToolResult(as_json(runs=[beat for beat in history if beat.id != turn.request.task_id][: given.limit]))


JOBS = {"heartbeat_due": _when_due, "heartbeat_ended": _when_ended}
TOOLS = [Tool.typed(_POST, PostHeartbeat, _post), Tool.typed("get_last_heartbeat", GetLastHeartbeat, _get_last)]
