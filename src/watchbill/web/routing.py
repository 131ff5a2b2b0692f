"""What holds for every page: it needs the login, and what goes wrong is said in words."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from watchbill.base.errors import MachineError, UsageError, WatchbillError
from watchbill.base.text import storable
from watchbill.web.rendering import HEADERS, page, warm_up

if TYPE_CHECKING:
    from watchbill.agents import Runtime

Offset = Annotated[int, Query(ge=0, lt=2**31)]


class NotLoggedInError(WatchbillError):
    http_status = 401

    def __init__(self) -> None:
        super().__init__("You are not logged in.", "Open the link that watchbill printed in your terminal.")


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                if not request.app.state.access.admits(request) or _is_embedded_elsewhere(request):
                    raise NotLoggedInError
                response = await handle(request)
                warm_up()
                return response
            except WatchbillError as error:
                return problem(request, error)
            except OSError as error:
                return problem(request, MachineError.of(error))
            except RequestValidationError as error:
                first = error.errors()[0]
                detail = f"{first['loc'][-1]}: {first['msg']}."
                return problem(request, UsageError("This request is not valid.", detail))

        return guarded


def pages() -> APIRouter:
    return APIRouter(route_class=_PageRoute, include_in_schema=False)


def _is_embedded_elsewhere(request: Request) -> bool:
    """Another port of this host gets our cookie sent, and its images and scripts name no Origin."""
    site, mode = request.headers.get("sec-fetch-site", "none"), request.headers.get("sec-fetch-mode")
    return site not in ("none", "same-origin") and mode != "navigate"


def problem(request: Request, error: WatchbillError) -> Response:
    """A script's form hears of it with the status 200, since a browser logs any other as a fault of the page."""
    if request.headers.get("x-requested-with") == "fetch" and error.http_status != 401:
        return JSONResponse({"detail": storable(error.one_line)}, headers=HEADERS | {"X-Problem": "1"})
    return page(request, "problem.html", status=error.http_status, error=error)


def done(then: str = "") -> Response:
    """The answer to a form. The script goes on to `then`, or else loads its page again."""
    return JSONResponse({"then": then}, headers=HEADERS)


async def _runtime(request: Request) -> Any:
    return request.app.state.runtime


async def _typed(request: Request) -> dict[str, str]:
    """Browsers send each line's end as CRLF."""
    form = await request.form(max_part_size=2**23)
    return {name: storable(value).replace("\r\n", "\n") for name, value in form.items() if isinstance(value, str)}


Typed = Annotated[dict[str, str], Depends(_typed)]
"""What a form's fields hold."""

if TYPE_CHECKING:
    Running = Runtime
    MaybeRunning = Runtime | None
else:  # `grade --web` must not import the runtime.
    Running = MaybeRunning = Annotated[Any, Depends(_runtime)]
