"""The routes of tasks."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query, Response

from watchbill.agents.catalogue.item import validated
from watchbill.agents.routes.access import Admin, Admitted
from watchbill.agents.routes.wire import Fields, Limit, reply
from watchbill.agents.tasks.task import Status, Task, TaskOrder
from watchbill.base.text import storable

router = APIRouter(prefix="/api/v1", tags=["tasks"])

Patience = Annotated[float, Query(ge=0, le=300, description="Wait this many seconds, at most, for the end.")]

_RUNS = ("pending", "running", "complete", "failed", "cancelled")
_SHOWN_ONLY = Task.model_fields.keys() - {*TaskOrder.model_fields, "status"}


async def patiently(ending: Awaitable[object], seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await ending


@router.get("/admin/tasks")
async def list_tasks(
    runtime: Admin,
    status: Status | None = None,
    bot_id: str | None = None,
    channel_id: UUID | None = None,
    schedule_id: UUID | None = None,
    limit: Limit = 50,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Response:
    """Newest first. The active schedules come apart, and whole."""
    find, bot_id = runtime.tasks.find, bot_id and storable(bot_id)
    statuses = [status] if status else _RUNS
    tasks, total = await find(
        statuses, bot_id=bot_id, channel_id=channel_id, schedule_id=schedule_id, limit=limit, offset=offset
    )
    schedules, _ = await find(["active"], bot_id=bot_id, channel_id=channel_id, limit=10_000)
    listed = {"tasks": [task.public() for task in tasks], "schedules": [task.public() for task in schedules]}
    return reply(listed | {"total": total, "limit": limit, "offset": offset})


@router.post("/admin/tasks", status_code=201)
async def create_task(body: Fields, runtime: Admin) -> Response:
    return reply((await runtime.tasks.create(validated(TaskOrder, body.given, "task"))).public(), 201)


@router.get("/tasks/{task_id}")
async def get_task(task_id: UUID, runtime: Admitted) -> Response:
    """Also takes the `task_id` of a chat message that was queued, or posted with `run_agent`."""
    return reply((await runtime.tasks.store.of_turn(task_id) or await runtime.tasks.get(task_id)).public())


@router.get("/admin/tasks/{task_id}")
async def read_task(task_id: UUID, runtime: Admin, wait: Patience = 0) -> Response:
    if wait:
        await patiently(runtime.tasks.wait(task_id), wait)
    return reply((await runtime.tasks.get(task_id)).public())


@router.put("/admin/tasks/{task_id}")
@router.patch("/admin/tasks/{task_id}")
async def change_task(task_id: UUID, body: Fields, runtime: Admin) -> Response:
    """Sets the keys that are given, and passes over those that are only shown. `{"status": "cancelled"}` cancels."""
    shown = (await runtime.tasks.get(task_id)).public()
    given = {key: value for key, value in body.given.items() if key not in _SHOWN_ONLY and shown.get(key, ...) != value}
    if given.get("status") == "cancelled":
        return await cancel_task(task_id, runtime)
    return reply((await runtime.tasks.update(task_id, given)).public() if given else shown)


@router.delete("/admin/tasks/{task_id}", status_code=204)
async def delete_task(task_id: UUID, runtime: Admin) -> None:
    await runtime.tasks.delete(task_id)


@router.post("/admin/tasks/{task_id}/cancel")
async def cancel_task(task_id: UUID, runtime: Admin) -> Response:
    return reply((await runtime.tasks.cancel(task_id)).public())


@router.post("/admin/tasks/{task_id}/retry")
async def retry_task(task_id: UUID, runtime: Admin) -> Response:
    return reply((await runtime.tasks.retry(task_id)).public())
