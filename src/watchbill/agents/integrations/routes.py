"""Each integration's router, under `/integrations/<id>`. It is loaded by its first request."""

from fastapi import FastAPI, HTTPException, Request
from starlette.types import Receive, Scope, Send

from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.integrations.host import Host
from watchbill.agents.runtime import Runtime
from watchbill.base.errors import NotFoundError


class Routers:
    """An ASGI app. All needs the admin key but the manifest's `webhook.path`, which must check its own callers."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._apps: dict[str, FastAPI] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server, name = scope["app"], scope["path_params"]["integration"]
        integration = self._runtime.catalogue.all(Integration).get(name)
        is_open = integration and integration.opens(scope["path"])
        if not (is_open or server.state.access.admits(Request({**scope, "type": "http"}))):
            raise HTTPException(401, "The key is wrong or missing.", {"WWW-Authenticate": "Bearer"})
        if name not in self._apps:
            self._apps[name] = self._app(self._runtime.catalogue.get(Integration, name), server)
        await self._apps[name](scope, receive, send)

    def _app(self, integration: Integration, server: FastAPI) -> FastAPI:
        if integration.missing:
            raise NotFoundError(integration.why_off)
        app = FastAPI(openapi_url=None, exception_handlers=dict(server.exception_handlers))
        app.state.host = Host(self._runtime, integration)
        if router := self._runtime.integrations.code.exported(integration, "router"):
            app.include_router(router)
        return app
