"""Which model is worth its cost, and the machines that can run one."""

import asyncio
import logging
from dataclasses import dataclass, field
from typing import Annotated, Literal

from fastapi import Form, Request, Response

from watchbill import fleet, grade
from watchbill.base.errors import UsageError, WatchbillError
from watchbill.web import charts
from watchbill.web.charts import Period
from watchbill.web.rendering import page
from watchbill.web.routing import MaybeRunning, done, pages

log = logging.getLogger(__name__)

router = pages()

_MOST_ROWS = 50
_MOST_POINTS = 20


@dataclass
class Pull:
    """It goes on when its page is left, and stops with the server."""

    message: str = "Asking the hub"
    done: int = 0
    total: int = 0
    error: str = ""
    task: asyncio.Task[None] = field(init=False)

    def hear(self, message: str, done: int, total: int) -> None:
        self.message, self.done, self.total = message, done, total

    async def run(self, name: str) -> None:
        try:
            await fleet.ensure_model(name, self.hear)
        except WatchbillError as error:
            self.error = error.one_line
        except Exception:
            self.error = "The pull failed. The server's log says why."
            log.exception("The pull of %s failed.", name)


def _pulls(request: Request) -> dict[str, Pull]:
    if not hasattr(request.app.state, "pulls"):
        request.app.state.pulls = {}
    pulls: dict[str, Pull] = request.app.state.pulls
    return pulls


@router.get("/models")
def outcomes(
    request: Request, by: Literal["model", "harness", "repo", "task_class"] = "model", days: Period | None = None
) -> Response:
    rates = grade.rates(by, since=days.since if days else None)
    rows = [row for row in rates.rows if row.n][:_MOST_ROWS]
    plotted = [row for row in rows if row.cost_per_verified_usd][:_MOST_POINTS]
    chart = charts.rate_against_cost(plotted)
    return page(
        request, "models/outcomes.html", rates=rates, rows=rows, plotted=plotted, chart=chart, periods=list(Period)
    )


@router.get("/models/fleet")
async def machines(request: Request) -> Response:
    return page(request, "models/fleet.html", pulls=_pulls(request))


@router.get("/models/nodes")
async def nodes(request: Request, runtime: MaybeRunning) -> Response:
    """Loaded after its page, since a node may be slow to answer."""
    picture = await fleet.fleet_picture(runtime.settings.config if runtime else None)
    fitting = await asyncio.to_thread(fleet.recommend_models, picture)
    return page(request, "models/nodes.html", picture=picture, fitting=fitting)


@router.post("/models/pull")
async def pull(request: Request, name: Annotated[str, Form()]) -> Response:
    pulls, name = _pulls(request), name.strip()
    if not name:
        raise UsageError("No model is named.", "Give a catalogue id, or a hub's owner/name.")
    if name not in pulls or pulls[name].task.done():
        pulls[name] = Pull()
        pulls[name].task = asyncio.create_task(pulls[name].run(name))
    return done()


@router.post("/models/stop-pull")
async def stop_pull(request: Request, name: str) -> Response:
    """The next pull goes on from where this one stops."""
    if stopped := _pulls(request).pop(name, None):
        stopped.task.cancel()
    return done()


@router.get("/models/measurements")
async def measurements(request: Request) -> Response:
    return page(request, "models/measurements.html")


@router.get("/models/summaries")
def summaries(request: Request) -> Response:
    """Loaded after its page, since it reads the whole corpus."""
    return page(request, "models/summaries.html", summaries=fleet.summarise(fleet.read_measurements()))
