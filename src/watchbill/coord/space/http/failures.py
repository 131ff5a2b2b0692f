"""Errors in the envelope that Seedrop's clients read."""

import logging
from typing import Any

from watchbill.base.errors import LaterReleaseError, MachineError, WatchbillError
from watchbill.coord.space.spaces import RequestConflictError

_CODES = {
    400: ("validation.failed", "validation"),
    401: ("auth.unauthorized", "auth"),
    403: ("auth.forbidden", "auth"),
    404: ("space.not_found", "not_found"),
    409: ("space.ended", "conflict"),
    413: ("http.body_too_large", "validation"),
    500: ("space.parse_failed", "io"),
    503: ("space.failed", "io"),
}


class HttpError(WatchbillError):
    """A refusal by the transport itself."""

    def __init__(self, status: int, cause: str, *, code: str = "", **details: object) -> None:
        super().__init__(cause)
        self.http_status = status
        self.code = code
        self.details = details


def envelope(error: Exception, subject: str | None) -> tuple[int, dict[str, Any]]:
    """The status and body for an error. `subject` is the name or id that the request was about."""
    if isinstance(error, OSError):
        error = MachineError.of(error)
    if not isinstance(error, WatchbillError):
        logging.getLogger("watchbill.coord").error("A request failed.", exc_info=error)
        return 500, _body("internal", "internal", "The server failed. Its log says why.", {})
    status = 500 if isinstance(error, LaterReleaseError) else error.http_status
    code, kind = _CODES[status]
    issues = [{"code": "invalid", "path": [], "message": error.cause}]
    usual: dict[int, dict[str, object]] = {400: {"issues": issues}, 404: {"id_or_name": subject}}
    details = usual.get(status, {})
    if isinstance(error, HttpError):
        code, details = error.code or code, error.details or details
    elif isinstance(error, RequestConflictError):
        code, details = "space.request_conflict", {**error.details}
    return status, _body(code, kind, str(error), details)


def _body(code: str, kind: str, message: str, details: dict[str, object]) -> dict[str, Any]:
    error = {"code": f"seedrop.{code}", "message": message, "class": kind, "retryable": False, "details": details}
    return {"error": error}
