"""The routes of workflows' runs. Workflows themselves have the routes of every definition."""

from uuid import UUID

from fastapi import APIRouter, Response

from watchbill.agents.catalogue.item import validated
from watchbill.agents.routes.access import Admin
from watchbill.agents.routes.wire import Body, Fields, Limit, reply
from watchbill.agents.tasks.routes import Patience, patiently
from watchbill.agents.workflows.run import Run, RunStatus, Trigger
from watchbill.agents.workflows.steps import gated_work

router = APIRouter(prefix="/api/v1/admin", tags=["workflows"])


class Decision(Body):
    decided_by: str = "api"


@router.post("/workflows/{workflow_id:path}/run", status_code=201)
async def trigger(workflow_id: str, runtime: Admin, body: Fields | None = None) -> Response:
    asked = validated(Trigger, body.given if body else {}, "trigger")
    return reply(_shown(await runtime.workflows.trigger(workflow_id, asked)), 201)


@router.get("/workflows/{workflow_id:path}/runs")
@router.get("/workflow-runs")
async def list_runs(
    runtime: Admin, workflow_id: str | None = None, status: RunStatus | None = None, limit: Limit = 50
) -> Response:
    return reply([_shown(run) for run in await runtime.workflows.runs(workflow_id, status=status, limit=limit)])


@router.get("/workflow-runs/{run_id}")
async def get_run(run_id: UUID, runtime: Admin, wait: Patience = 0) -> Response:
    """`wait` also ends at an approval gate."""
    if wait:
        await patiently(runtime.workflows.wait(run_id), wait)
    return reply(_shown(await runtime.workflows.get(run_id)))


@router.post("/workflow-runs/{run_id}/cancel")
async def cancel_run(run_id: UUID, runtime: Admin) -> Response:
    return reply(_shown(await runtime.workflows.cancel(run_id)))


@router.post("/workflow-runs/{run_id}/steps/{index}/approve")
async def approve_step(run_id: UUID, index: int, runtime: Admin, body: Decision | None = None) -> Response:
    """409 if it has been decided."""
    return reply(_shown(await runtime.workflows.approve(run_id, index, by=(body or Decision()).decided_by)))


@router.post("/workflow-runs/{run_id}/steps/{index}/skip")
async def skip_step(run_id: UUID, index: int, runtime: Admin, body: Decision | None = None) -> Response:
    return reply(_shown(await runtime.workflows.skip(run_id, index, by=(body or Decision()).decided_by)))


@router.post("/workflow-runs/{run_id}/steps/{index}/retry")
async def retry_step(run_id: UUID, index: int, runtime: Admin) -> Response:
    return reply(_shown(await runtime.workflows.retry(run_id, index)))


def _shown(run: Run) -> dict[str, object]:
    return run.public() | {"awaiting": gated_work(run) if run.status == "awaiting_approval" else None}
