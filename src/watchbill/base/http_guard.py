"""What every server checks before a request reaches a route."""

import hmac
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from watchbill.base.http_server import is_loopback

MAX_BODY_BYTES = 32 * 2**20

_MOST_HEAD_BYTES = 2**18
_MOST_VALUES = 1_000_000
"""Parsed, `[],` takes 25 times its size."""
_TOO_MANY = f"The request holds more than {_MOST_VALUES:,} commas and brackets outside its strings."

Refuse = Callable[[int, str], ASGIApp]
"""Makes the answer to a refused request, from its status and reason, in the server's own shape of error."""


def is_key(offered: str, key: str) -> bool:
    """Compare in constant time."""
    return hmac.compare_digest(offered.encode(errors="replace"), key.encode())


def bearer_token(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class BoundedProtocol(HttpToolsProtocol):
    """uvicorn's parser would keep a request's headers for as long as they keep coming."""

    _since_progress = 0

    def data_received(self, data: bytes) -> None:
        self._since_progress += len(data)
        super().data_received(data)
        if self._since_progress > _MOST_HEAD_BYTES:
            self.send_400_response(f"The request's headers are larger than {_MOST_HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._since_progress = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._since_progress = 0
        super().on_body(body)


class _Values:
    """A bound on the values of JSON that arrives in pieces, without parsing it. A string may hold a whole CSV file."""

    count = 0
    _quotes = 0
    _escape = b""

    def add(self, piece: bytes) -> None:
        piece = (self._escape + piece).replace(rb"\\", b"").replace(rb"\"", b"")
        if b"\0" not in piece:  # In UTF-16, a quote's byte may be half of another character.
            parts = piece.split(b'"')
            self._escape = b"\\" if piece.endswith(b"\\") else b""
            piece = b"".join(parts[self._quotes % 2 :: 2])
            self._quotes += len(parts) - 1
        self.count += sum(map(piece.count, b",[{"))


class HttpGuard:
    """ASGI middleware that refuses other sites' pages and oversized bodies.

    A page in the user's browser can reach loopback: directly, which its Origin shows, or by pointing its own name
    at 127.0.0.1, which its Host shows. A server that is bound wider has names that we cannot know, and a credential.
    """

    def __init__(
        self, app: ASGIApp, *, loopback: bool = True, max_body_bytes: int = MAX_BODY_BYTES, refuse: Refuse | None = None
    ) -> None:
        self._app = app
        self._refuse = refuse or (lambda status, detail: JSONResponse({"detail": detail}, status))
        self._loopback = loopback
        self._limit = max_body_bytes
        self._too_large = f"The request is larger than the limit of {max_body_bytes:,} bytes."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(Headers(scope=scope))):
            await self._refuse(*refusal)(scope, receive, send)
            return
        received, values = 0, _Values()

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(body := message.get("body", b""))
            values.add(body)
            if received > self._limit or values.count > _MOST_VALUES:
                raise HTTPException(413, self._too_large if received > self._limit else _TOO_MANY)
            return message

        await self._app(scope, receive_within_limit, send)

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "")
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        if self._loopback and not is_loopback(name):
            return 403, "This server answers only to localhost and loopback addresses."
        origin = headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return 403, "Requests from another origin are refused."
        if int(headers.get("content-length", 0)) > self._limit:
            return 413, self._too_large
        return None
