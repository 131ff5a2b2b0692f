"""Tasks, heartbeats and workflows' runs. Their buttons call the server's API, so only forms come here."""

from typing import Literal
from uuid import UUID

from fastapi import Request, Response

from watchbill import agents
from watchbill.agents import Bot, HeartbeatConfig, TaskOrder, Trigger, Workflow
from watchbill.web.chat import Found
from watchbill.web.forms import Form
from watchbill.web.layouts import HEARTBEAT, TASK
from watchbill.web.rendering import page
from watchbill.web.routing import Offset, Running, Typed, done, pages

router = pages()

_PAGE_LENGTH = 50
_STATUSES = ("pending", "running", "complete", "failed", "cancelled")
_PARAMETER = "param:"


@router.get("/automation")
async def tasks(
    request: Request,
    runtime: Running,
    status: Literal["", "pending", "running", "complete", "failed", "cancelled"] = "",
    offset: Offset = 0,
) -> Response:
    found, total = await runtime.tasks.find([status] if status else _STATUSES, limit=_PAGE_LENGTH, offset=offset)
    return page(
        request,
        "automation/tasks.html",
        tasks=found,
        schedules=(await runtime.tasks.find(["active"], limit=200))[0],
        statuses=_STATUSES,
        total=total,
        offset=offset,
        page_length=_PAGE_LENGTH,
        has_worker=bool(await agents.live_workers(runtime)),
    )


@router.get("/automation/tasks/new")
async def new_task(request: Request, runtime: Running) -> Response:
    return page(request, "automation/new_task.html", form=Form(TaskOrder, TASK).filled(None, runtime))


@router.post("/automation/tasks/new")
async def add_task(runtime: Running, typed: Typed) -> Response:
    task = await runtime.tasks.create(agents.validated(TaskOrder, Form(TaskOrder, TASK).read(typed), "task"))
    return done(f"/automation/tasks/{task.id}")


@router.get("/automation/tasks/{task_id}")
async def task(request: Request, runtime: Running, task_id: UUID) -> Response:
    shown = await runtime.tasks.get(task_id)
    pending = await runtime.approvals.recent(status="pending")
    return page(
        request,
        "automation/task.html",
        task=shown,
        runs=(await runtime.tasks.find(schedule_id=task_id))[0],
        approvals=[approval for approval in pending if approval.correlation_id == shown.correlation_id],
    )


@router.get("/automation/workflows")
async def workflows(request: Request, runtime: Running) -> Response:
    known, runs = runtime.catalogue.all(Workflow).values(), await runtime.workflows.runs(limit=_PAGE_LENGTH)
    return page(request, "automation/workflows.html", workflows=known, runs=runs)


@router.get("/automation/workflows/start")
async def start_form(request: Request, runtime: Running, id: str) -> Response:
    workflow, bots = runtime.catalogue.get(Workflow, id), runtime.catalogue.all(Bot).values()
    return page(request, "automation/start.html", workflow=workflow, bots=bots)


@router.post("/automation/workflows/start")
async def start(runtime: Running, id: str, typed: Typed) -> Response:
    given = {
        name.removeprefix(_PARAMETER): text for name, text in typed.items() if name.startswith(_PARAMETER) and text
    }
    started = await runtime.workflows.trigger(id, Trigger(params=given, bot_id=typed.get("bot_id", "")))
    return done(f"/automation/runs/{started.id}")


@router.get("/automation/runs/{run_id}")
async def run(request: Request, runtime: Running, run_id: UUID) -> Response:
    shown = await runtime.workflows.get(run_id)
    turns = [task.correlation_id for task in (await runtime.tasks.find(["running"], workflow_run_id=run_id))[0]]
    pending = await runtime.approvals.recent(status="pending")
    return page(
        request,
        "automation/run.html",
        run=shown,
        gated=agents.gated_work(shown) if shown.status == "awaiting_approval" else "",
        approvals=[approval for approval in pending if approval.correlation_id in turns],
    )


@router.get("/automation/heartbeats")
async def heartbeats(request: Request, runtime: Running) -> Response:
    channels = await runtime.channels.recent()
    listed = [
        (await runtime.channels.get(beating), await runtime.heartbeats.get(beating))
        for beating in await runtime.heartbeats.channel_ids()
    ]
    return page(request, "automation/heartbeats.html", heartbeats=listed, channels=channels)


@router.get("/automation/heartbeat")
async def heartbeat(request: Request, runtime: Running, channel: Found) -> Response:
    shown = await runtime.heartbeats.get(channel.id)
    form = Form(HeartbeatConfig, HEARTBEAT).filled(shown.config, runtime)
    return page(request, "automation/heartbeat.html", channel=channel, heartbeat=shown, form=form)


@router.post("/automation/heartbeat")
async def save_heartbeat(runtime: Running, channel: Found, typed: Typed) -> Response:
    await runtime.heartbeats.configure(channel, Form(HeartbeatConfig, HEARTBEAT).read(typed))
    return done()
