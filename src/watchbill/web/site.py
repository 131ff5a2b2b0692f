"""The pages as a whole: which there are, on the agent server and without it, and logging in."""

import secrets
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from watchbill import loop
from watchbill.base.errors import NotFoundError
from watchbill.base.http_guard import is_key
from watchbill.base.http_server import listen, serve, url_of
from watchbill.web.rendering import page
from watchbill.web.routing import NotLoggedInError, pages, problem

_WITHOUT_DATABASE = ["overview", "sessions", "models", "coordination"]
_WITH_DATABASE = ["chat", "workspace", "automation", "settings"]
"""Modules here, each with a `router`."""

_MONTH = 30 * 24 * 3600


def add_pages(app: FastAPI) -> str:
    """Add the pages to the agent server's app. Gives the path of the link that logs a browser in."""
    return _add(app, _WITHOUT_DATABASE + _WITH_DATABASE, landing="/")


async def serve_grading(on_ready: Callable[[str], None]) -> None:
    """Serve the pages that need no PostgreSQL, until cancelled. `on_ready` gets the link that logs a browser in."""
    with listen("127.0.0.1", 0) as listener:
        app = FastAPI(openapi_url=None)
        app.state.runtime, app.state.access = None, _Visit(listener.getsockname()[1])
        link = url_of(listener) + _add(app, _WITHOUT_DATABASE, landing="/sessions")
        absent = pages()
        for path, section in ("/", "Chat"), ("/automation", "Automation"), ("/settings", "Settings"):
            absent.add_api_route(path, _not_running(section))
        app.include_router(absent)
        async with loop.grading_in_background():
            on_ready(link)
            await serve(app, listener)


class _Visit:
    """Stands in for the agent server's `Access`, with a token that ends with the process."""

    def __init__(self, port: int) -> None:
        self.login_token = secrets.token_hex(16)
        self.cookie = f"watchbill-grade-{port}"

    def admits(self, request: Request) -> bool:
        return is_key(request.cookies.get(self.cookie, ""), self.login_token)


class _Static(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        """Browsers must ask again, or after an upgrade they would run old scripts on new pages."""
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response


def _add(app: FastAPI, modules: list[str], *, landing: str) -> str:
    access = app.state.access

    @app.get("/login", include_in_schema=False)
    async def login(request: Request, token: str = "") -> Response:
        if not is_key(token, access.login_token):
            return problem(request, NotLoggedInError())
        response = RedirectResponse(landing, 303)
        response.set_cookie(access.cookie, token, max_age=_MONTH, httponly=True, samesite="lax")
        return response

    @app.exception_handler(404)
    async def absent(request: Request, error: HTTPException) -> Response:
        """A program gets JSON, as from the rest of the API."""
        if "text/html" in request.headers.get("accept", ""):
            return problem(request, NotFoundError("There is no such page."))
        return await http_exception_handler(request, error)

    for name in modules:
        app.include_router(import_module(f"watchbill.web.{name}").router)
    app.mount("/static", _Static(directory=Path(__file__).with_name("static")))
    return f"/login?token={access.login_token}"


def _not_running(section: str) -> Callable[[Request], Response]:
    def say_so(request: Request) -> Response:
        return page(request, "not_running.html", section=section)

    return say_so
