"""The agent server as an ASGI app."""

from functools import partial
from importlib import import_module
from typing import Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from watchbill import __version__
from watchbill.agents.integrations.routes import Routers
from watchbill.agents.routes.access import Access
from watchbill.agents.routes.description import describe
from watchbill.agents.routes.wire import reply, returns
from watchbill.agents.runtime import Runtime
from watchbill.base.errors import MachineError, WatchbillError
from watchbill.base.text import storable_json

_ROUTES = [
    "routes.chat",
    "routes.approvals",
    "routes.channels",
    "routes.channel_files",
    "routes.previews",
    "routes.sessions",
    "spending.routes",
    "routes.keys",
    "traces.routes",
    "compatible.routes",
    "tasks.routes",
    "heartbeats.routes",
    "workflows.routes",
    "routes.definitions",  # Last, since its ids may hold slashes.
]


def create_app(runtime: Runtime) -> FastAPI:
    """`app.state` holds the `runtime` and its `access`, for pages that are added to the app."""
    # FastAPI's documentation pages load scripts from a CDN.
    app = FastAPI(title="watchbill", version=__version__, docs_url=None, redoc_url=None)
    app.state.runtime = runtime
    app.state.access = Access(runtime)
    app.openapi = partial(describe, app)  # type: ignore[method-assign]
    for module in _ROUTES:
        app.include_router(import_module(f"watchbill.agents.{module}").router)
    app.mount("/integrations/{integration}", Routers(runtime))

    @app.get("/health", responses=returns(dict[Literal["status", "version"], str]))
    async def health() -> Response:
        return reply({"status": "ok", "version": __version__})

    @app.exception_handler(WatchbillError)
    async def refused(request: Request, error: WatchbillError) -> Response:
        """`detail` says all. `next_step` is its end again, for a client that shows the two apart."""
        return reply(storable_json({"detail": error.one_line, "next_step": error.next_step}), error.http_status)

    @app.exception_handler(OSError)
    async def failed(request: Request, error: OSError) -> Response:
        return await refused(request, MachineError.of(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        problems = [{"type": item["type"], "loc": list(item["loc"]), "msg": item["msg"]} for item in error.errors()]
        return reply({"detail": storable_json(problems)}, 422)

    return app
