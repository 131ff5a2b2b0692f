"""What every listener's routes share: records in, records out, and errors in one shape."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from watchbill.base.errors import WatchbillError
from watchbill.base.text import load_json
from watchbill.fleet.errors import FleetError
from watchbill.fleet.gateway.errors import error_response

T = TypeVar("T")


def make_app(routes: Sequence[Route], admit: Callable[[Request], None] = lambda request: None) -> Starlette:
    """`admit` sees each request before any route does, and raises to refuse it."""

    def guard(app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                if scope["type"] == "http":
                    admit(Request(scope))
            except WatchbillError as refusal:
                return await error_response(Request(scope), refusal)(scope, receive, send)
            return await app(scope, receive, send)

        return guarded

    handlers = dict.fromkeys((WatchbillError, HTTPException, ClientDisconnect, Exception), error_response)
    return Starlette(routes=routes, middleware=[Middleware(guard)], exception_handlers=handlers)


async def read_body(request: Request, kind: type[T]) -> T:
    """Without the lone surrogates that would make a model's server fail."""
    try:
        fields = load_json(await request.body())
    except ValueError as error:
        raise FleetError(f"The request is not JSON: {error}.") from error
    return checked(fields, kind)


def checked(fields: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(fields, kind)
    except ValueError as error:
        raise FleetError(f"The request is not valid: {error}.") from error


def as_json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
