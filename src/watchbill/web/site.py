"""The pages as a whole: logging in, and where each is."""

from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from watchbill.base.http_guard import is_key
from watchbill.web import chat, sessions
from watchbill.web.rendering import ProblemError, page

_MONTH = 30 * 24 * 3600


def add_pages(app: FastAPI) -> str:
    """Add the pages to the agent server's app. Gives the path of the link that logs a browser in."""
    pages = APIRouter(include_in_schema=False)
    pages.add_api_route("/login", _login)
    for router in (chat.router, sessions.router):
        pages.include_router(router, dependencies=[Depends(_logged_in)])
    app.include_router(pages)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    @app.exception_handler(ProblemError)
    async def problem(request: Request, error: ProblemError) -> Response:
        return page("problem.html", status=error.status, cause=error.cause, next_step=error.next_step)

    return f"/login?token={app.state.access.login_token}"


def _not_logged_in() -> ProblemError:
    return ProblemError(401, "You are not logged in.", "Open the link that watchbill up printed in your terminal.")


async def _logged_in(request: Request) -> None:
    if not request.app.state.access.admits(request):
        raise _not_logged_in()


async def _login(request: Request, token: str = "") -> Response:
    access = request.app.state.access
    if not is_key(token, access.login_token):
        raise _not_logged_in()
    response = RedirectResponse("/", 303)
    response.set_cookie(access.cookie, token, max_age=_MONTH, httponly=True, samesite="lax")
    return response
