"""Errors in OpenAI's shape, whoever raised them."""

from http import HTTPStatus

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watchbill.base.errors import WatchbillError
from watchbill.fleet.errors import ApiError, FleetError


def error_body(error: FleetError) -> bytes:
    kind = "invalid_request_error" if error.http_status < HTTPStatus.INTERNAL_SERVER_ERROR else "server_error"
    fields = {"message": error.one_line, "type": kind, "param": error.param, "code": error.code}
    return msgspec.json.encode({"error": fields})


def error_response(request: Request, error: Exception) -> Response:
    match error:
        case FleetError():
            return _response(error)
        case WatchbillError():
            return refusal_response(error.http_status, error.one_line)
        case HTTPException():
            return refusal_response(error.status_code, error.detail)
    return refusal_response(500, f"The fleet failed with {type(error).__name__}; its log says more.")


def refusal_response(status: int, reason: str) -> Response:
    return _response(ApiError(status, reason))


def _response(error: FleetError) -> Response:
    headers = {"Retry-After": error.retry_after} if error.retry_after else None
    return Response(error_body(error), error.http_status, headers, "application/json")
