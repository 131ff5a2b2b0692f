"""What needs a person now, who is at work, and how cost and the verified rate have gone."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fastapi import Request, Response

from watchbill import grade, loop
from watchbill.base.errors import WatchbillError
from watchbill.web import charts
from watchbill.web.charts import Period
from watchbill.web.rendering import page
from watchbill.web.routing import MaybeRunning, pages

if TYPE_CHECKING:
    from watchbill.agents import Approval, BudgetStatus, Channel, Run, Runtime, Task, Turn

router = pages()

_NEAR_THE_CAP = 0.8
_FEW, _MANY = 5, 20
_DATABASE_SECONDS = 5
"""The runtime outwaits a longer outage, but most of this page does not need it."""


@router.get("/overview")
async def overview(request: Request, runtime: MaybeRunning, days: Period = Period.MONTH) -> Response:
    since = days.since
    usage, rates, claims, repos, server = await asyncio.gather(
        asyncio.to_thread(grade.usage, "day", since=since),
        asyncio.to_thread(grade.rates, "day", since=since),
        asyncio.to_thread(grade.latest_claims, limit=_FEW, since=since),
        asyncio.to_thread(loop.known_repos),
        _server(runtime),
    )
    return page(
        request,
        "overview.html",
        period=days,
        periods=list(Period),
        usage=usage,
        overall=rates.overall,
        cost_chart=charts.cost_by_day(usage, days),
        rate_chart=charts.rate_by_day(rates.rows, days),
        claims=claims,
        repos=repos,
        ever_graded=bool(usage or await asyncio.to_thread(grade.sessions, limit=1)),
        server=server,
    )


@dataclass
class _Server:
    """What the agent server adds, which is nothing where there is a `problem`."""

    problem: str = ""
    approvals: Sequence["Approval"] = ()
    gates: Sequence["Run"] = ()
    failed_runs: Sequence["Run"] = ()
    failed_tasks: Sequence["Task"] = ()
    budgets: Sequence["BudgetStatus"] = ()
    tasks: Sequence["Task"] = ()
    turns: Sequence[tuple["Channel", "Turn"]] = ()


async def _server(runtime: "Runtime | None") -> _Server:
    if not runtime:
        return _Server("The agent server is not running. Start it with `watchbill up`.")
    try:
        async with asyncio.timeout(_DATABASE_SECONDS):
            return await _asked(runtime)
    except TimeoutError:
        return _Server("The database is not answering. `watchbill doctor` says why.")
    except WatchbillError as error:
        return _Server(error.one_line)


async def _asked(runtime: "Runtime") -> _Server:
    failed_tasks, _ = await runtime.tasks.find(["failed"], limit=4 * _FEW)
    return _Server(
        approvals=await runtime.approvals.recent(status="pending", limit=_MANY),
        gates=await runtime.workflows.runs(status="awaiting_approval", limit=_MANY),
        failed_runs=[run for run in await runtime.workflows.runs(status="failed", limit=_FEW) if _is_recent(run)],
        failed_tasks=[task for task in failed_tasks if _is_recent(task) and _stands_alone(task)][:_FEW],
        budgets=[budget for budget in await runtime.budgets.status() if budget.share >= _NEAR_THE_CAP],
        tasks=(await runtime.tasks.find(["running"], limit=_MANY))[0],
        turns=[(one, turn) for one in await runtime.channels.recent() if (turn := runtime.playing(one.id))],
    )


def _stands_alone(task: "Task") -> bool:
    """A step's failure is its run's, and an attempt's is what its trial set out to find."""
    return not task.workflow_run_id and task.task_type != "trial"


def _is_recent(ended: "Run | Task") -> bool:
    return (ended.completed_at or ended.created_at) > Period.WEEK.since
