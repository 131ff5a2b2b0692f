"""Other servers' errors, in OpenAI's terms."""

import re
from http import HTTPStatus
from typing import Any

from watchbill.base.text import load_json, shorten
from watchbill.fleet.errors import ApiError, PromptTooLongError

_TOO_LONG = re.compile(
    r"exceeds the available context size|input \(\d+ tokens\) is too large"  # llama.cpp
    r"|maximum context length is|longer than the maximum model length"  # vLLM
    r"|input length exceeds the context length"  # Ollama
)
_MALFORMED = re.compile("Failed to parse (?:messages|tools|tool call arguments)")
"""llama.cpp reports these as faults of its own, which clients would retry."""


def upstream_error(status: int, body: bytes, retry_after: str = "") -> ApiError:
    """Servers differ: llama.cpp's code is a number, older vLLM has no `error` key, and a proxy answers in HTML."""
    fields = _error_fields(body)
    message = shorten(str(fields.get("message") or body.decode(errors="replace") or f"HTTP {status}"), 2000)
    code, param = (value if isinstance(value := fields.get(name), str) else None for name in ("code", "param"))
    if _TOO_LONG.search(message) or fields.get("type") == "exceed_context_size_error":
        status, code = HTTPStatus.BAD_REQUEST, PromptTooLongError.code
    elif _MALFORMED.match(message):
        status = HTTPStatus.BAD_REQUEST
    error = ApiError(status if status < 600 else HTTPStatus.BAD_GATEWAY, message, code, param)
    error.retry_after = retry_after if retry_after.isascii() and retry_after.isprintable() else None
    return error


def _error_fields(body: bytes) -> dict[str, Any]:
    try:
        value = load_json(body)
    except ValueError:
        return {}
    if isinstance(value, dict):
        value = value.get("error", value)
    return value if isinstance(value, dict) else {"message": value}
