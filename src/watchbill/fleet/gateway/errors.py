"""Errors in OpenAI's shape, whoever raised them."""

from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watchbill.base.errors import MachineError, WatchbillError
from watchbill.base.text import storable
from watchbill.fleet.errors import ApiError, FleetError


class Problem(msgspec.Struct):
    message: str
    type: str
    param: str | None
    code: str | None


class Refusal(msgspec.Struct):
    error: Problem


def error_body(error: FleetError) -> bytes:
    kind = "invalid_request_error" if error.http_status < HTTPStatus.INTERNAL_SERVER_ERROR else "server_error"
    return msgspec.json.encode(Refusal(Problem(storable(error.one_line), kind, error.param, error.code)))


def error_response(request: Request, error: Exception) -> Response:
    match error:
        case FleetError():
            return _response(error, {"Retry-After": error.retry_after} if error.retry_after else None)
        case WatchbillError():
            return refusal_response(error.http_status, error.one_line)
        case OSError():
            return error_response(request, MachineError.of(error))
        case HTTPException(status_code=HTTPStatus.NOT_FOUND):
            return refusal_response(HTTPStatus.NOT_FOUND, "There is no such route. /openapi.json lists them.")
        case HTTPException():
            return _response(ApiError(error.status_code, error.detail), error.headers)
    return refusal_response(500, f"The fleet failed with {type(error).__name__}; its log says more.")


def refusal_response(status: int, reason: str) -> Response:
    return _response(ApiError(status, reason), None)


def _response(error: FleetError, headers: Mapping[str, str] | None) -> Response:
    return Response(error_body(error), error.http_status, headers, "application/json")
