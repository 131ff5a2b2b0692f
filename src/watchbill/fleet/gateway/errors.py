"""Errors in OpenAI's shape, whoever raised them."""

from http import HTTPStatus
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watchbill.base.errors import WatchbillError
from watchbill.base.text import load_json, shorten
from watchbill.fleet.runtimes.engines import PromptTooLongError

_TOO_LONG = "context_length_exceeded"
_CODES = {"exceed_context_size_error": _TOO_LONG}


class ApiError(Exception):
    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param

    def body(self) -> bytes:
        kind = "invalid_request_error" if self.status < HTTPStatus.INTERNAL_SERVER_ERROR else "server_error"
        error = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return msgspec.json.encode({"error": error})

    def response(self) -> Response:
        return Response(self.body(), self.status, media_type="application/json")


def as_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case PromptTooLongError():
            return ApiError(error.http_status, error.cause, _TOO_LONG)
        case WatchbillError():
            return ApiError(error.http_status, f"{error.cause} {error.next_step}".strip())
        case HTTPException():
            return ApiError(error.status_code, error.detail)
    return ApiError(500, f"The fleet failed with {type(error).__name__}; its log says more.")


def error_response(request: Request, error: Exception) -> Response:
    return as_api_error(error).response()


def refusal_response(status: int, reason: str) -> Response:
    return ApiError(status, reason).response()


def upstream_error(status: int, body: bytes) -> ApiError:
    """Servers differ: llama.cpp's code is a number, older vLLM has no `error` key, and a proxy answers in HTML."""
    fields = _error_fields(body)
    message = str(fields.get("message") or shorten(body.decode(errors="replace"), 500) or f"HTTP {status}")
    code, param = fields.get("code"), fields.get("param")
    code = code if isinstance(code, str) else _CODES.get(str(fields.get("type")))
    return ApiError(status, message, code, param if isinstance(param, str) else None)


def _error_fields(body: bytes) -> dict[str, Any]:
    try:
        value = load_json(body)
    except ValueError:
        return {}
    if isinstance(value, dict):
        value = value.get("error", value)
    return value if isinstance(value, dict) else {"message": value}
