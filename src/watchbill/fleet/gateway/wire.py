"""What every listener's routes share: records in, records out, and errors in one shape."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from watchbill.base.errors import WatchbillError
from watchbill.base.text import load_json
from watchbill.fleet.errors import FleetError
from watchbill.fleet.gateway.errors import error_response
from watchbill.fleet.gateway.openapi import Operation, openapi_document

T = TypeVar("T")


def make_app(operations: Sequence[Operation], admit: Callable[[Request], None] = lambda request: None) -> Starlette:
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

    async def describe(request: Request) -> object:
        return openapi_document(operations)

    routes = [*operations, Operation("GET /openapi.json", describe)]
    handlers = dict.fromkeys((WatchbillError, OSError, HTTPException, ClientDisconnect, Exception), error_response)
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
