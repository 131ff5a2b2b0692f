"""The space server, as an ASGI app.

It matches paths itself: a segment is decoded after it is split off, since a space's name may hold a slash.
"""

import inspect
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import anyio
import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from watchbill import __version__
from watchbill.base.http_guard import HttpGuard, bearer_token, is_key
from watchbill.coord.errors import ForbiddenError, InvalidError
from watchbill.coord.records import VERSION, decode, reason, timestamp
from watchbill.coord.space.desk import Desk, Reply
from watchbill.coord.space.http.failures import HttpError, envelope
from watchbill.coord.space.http.identity import BoundPassports, Resolver
from watchbill.coord.space.http.protocol import (
    MAX_BODY_BYTES,
    OBSERVE_HEADER,
    PASSPORT_HEADER,
    REQUEST_ID_HEADER,
    ROUTES,
    Route,
)
from watchbill.coord.space.presence import seen_sessions
from watchbill.coord.space.store import SpaceStore

MOST_WAITERS = 1000
WAIT_SLICE_S = 1.0
"""A thread cannot be cancelled, so a long wait is made of short ones, between which it can be."""
_TOO_LARGE = f"The body is larger than the limit of {MAX_BODY_BYTES:,} bytes."


def create_server(
    root: str | Path | None = None,
    *,
    data_dir: str | Path | None = None,
    identity: Resolver | None = None,
    token: str | None = None,
    health: Mapping[str, str] | None = None,
) -> ASGIApp:
    """Without `identity`, any passport header is trusted. Without a bearer `token`, only loopback is answered."""
    store = SpaceStore.open(root, data_dir=data_dir)
    if isinstance(identity, BoundPassports):
        store.roster = identity.roster
        for agent_id in store.roster().passports:  # Commands that use the files then find this store, and them.
            store.introduce(agent_id)
    return HttpGuard(_Server(store, identity, token, health or {}), loopback=not token, refuse=refusal)


def refusal(status: int, reason: str) -> Response:
    """The HTTP guard's answer, in this server's shape of error."""
    return _json(*envelope(HttpError(status, _TOO_LARGE if status == 413 else reason), None))


class _Server:
    def __init__(self, store: SpaceStore, identity: Resolver | None, token: str | None, health: Mapping[str, str]):
        self._store = store
        self._identity = identity
        self._token = token
        self._labels = health
        self._started_at, self._started = timestamp(), time.monotonic()
        self._waiters = anyio.CapacityLimiter(MOST_WAITERS)  # Apart, so that waiting never holds up posting.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        arguments: dict[str, Any] = {}
        try:
            response = await self._respond(Request(scope, receive), arguments)
        except ClientDisconnect:
            return
        except HTTPException as error:  # From the guard, as the body is read.
            response = refusal(error.status_code, error.detail)
        except Exception as error:
            names = ("id", "space", "session_id", "space_id", "recipient_passport_id")
            response = _json(*envelope(error, next(filter(None, map(arguments.get, names)), None)))
        await response(scope, receive, send)

    async def _respond(self, request: Request, arguments: dict[str, Any]) -> Response:
        if self._token and not is_key(bearer_token(request.headers), self._token):
            raise HttpError(401, "This server needs its token. Set WATCHBILL_SPACE_TOKEN, or send it as a bearer.")
        path = request.scope["raw_path"].decode(errors="replace").removesuffix("/")
        if (request.method, path) == ("GET", "/health"):
            return _json(200, self._health(request))
        if (request.method, path) == ("GET", "/status"):
            return HTMLResponse(await anyio.to_thread.run_sync(self._status))
        operation, named = _match(request.method, path)
        passport_id = await self._caller(request)
        arguments |= named | await _input(request, ROUTES[operation])
        if operation == "post":
            arguments["request_id"] = request.headers.get(REQUEST_ID_HEADER)
        refresh = self._identity is not None and request.headers.get(OBSERVE_HEADER) != "true"

        def call(**overrides: Any) -> Reply:
            return Desk(self._store, passport_id, refresh=refresh).call(operation, **arguments | overrides)

        wait = arguments.get("wait")
        reply = await (self._await_news(request, call, wait) if wait else anyio.to_thread.run_sync(call))
        return _json(200 if reply.get("replayed") else ROUTES[operation].status, reply)

    async def _await_news(self, request: Request, call: Callable[..., Reply], seconds: float) -> Reply:
        """Each slice goes on from the last one's cursor, so that nothing falls between two."""
        deadline = time.monotonic() + seconds
        while True:
            reply = await anyio.to_thread.run_sync(
                partial(call, wait=min(seconds, WAIT_SLICE_S)), limiter=self._waiters
            )
            seconds = deadline - time.monotonic()
            if any(news for key, news in reply.items() if key != "cursor") or seconds <= 0:
                return reply
            if await request.is_disconnected():
                raise ClientDisconnect
            if "cursor" in reply:
                call = partial(call, after=reply["cursor"])

    async def _caller(self, request: Request) -> str:
        passport_id = request.headers.get(PASSPORT_HEADER, "")
        with suppress(UnicodeError):  # Some clients send a name as UTF-8, and others as Latin-1.
            passport_id = passport_id.encode("latin-1").decode()
        if not passport_id:
            raise InvalidError(f"The header {PASSPORT_HEADER} is missing.")
        if self._identity is None:
            return passport_id
        answer = self._identity(passport_id)
        identity = await answer if inspect.isawaitable(answer) else answer
        if not identity:
            raise HttpError(401, f"This server does not know the passport {passport_id!r}.")
        if identity.passport_id != passport_id:
            raise ForbiddenError(f"The passport {passport_id!r} resolved to another.")
        return identity.agent_id or passport_id

    def _bound_ids(self) -> list[str]:
        return list(self._identity.roster().passports) if isinstance(self._identity, BoundPassports) else []

    def _health(self, request: Request) -> Reply:
        """Anyone on this machine may ask, so no path is told."""
        host, port = request.scope.get("server") or (None, None)
        unset = ("build_hash", "runtime_profile", "runtime_root", "runtime_source_hash", "data_root")
        return {
            "schema_version": VERSION,
            "service": "seed-space",
            "ok": True,
            "version": __version__,
            **dict.fromkeys(unset),
            **self._labels,
            "started_at": self._started_at,
            "uptime_ms": round(1000 * (time.monotonic() - self._started)),
            "host": host,
            "port": port,
            "registered_passports": [{"passport_id": id, "agent_id": id} for id in self._bound_ids()],
            "known_agent_ids": self._bound_ids(),
            "max_body_bytes": MAX_BODY_BYTES,
            "features": ["cursor", "wait"],
        }

    def _status(self) -> str:
        sessions = [session for session in seen_sessions(self._store) if session.online]
        online = [f"{session.passport_id}: {session.working_on or 'idle'}" for session in sessions]
        page = '<!doctype html><html lang="en"><meta charset="utf-8"><title>seed-space</title><h1>seed-space</h1>'
        for title, items in (("Online", online), ("Passports", self._bound_ids())):
            page += f"<h2>{title}</h2><ul>{''.join(f'<li>{escape(item)}</li>' for item in items or ['none'])}</ul>"
        return page


def _match(method: str, path: str) -> tuple[str, dict[str, str]]:
    segments = path.split("/")
    for operation, route in ROUTES.items():
        pattern = route.path.split("/")
        if route.method == method and len(pattern) == len(segments):
            pairs = list(zip(pattern, segments, strict=True))
            if all(segment if part.startswith("{") else part == segment for part, segment in pairs):
                return operation, {part[1:-1]: unquote(segment) for part, segment in pairs if part.startswith("{")}
    raise HttpError(404, f"There is no route {method} {path}.", code="http.not_found", path=path)


async def _input(request: Request, route: Route) -> dict[str, Any]:
    try:
        if route.method == "GET":
            given = msgspec.convert(dict(request.query_params), route.input, strict=False)
        else:
            given = decode((await _body(request)).strip() or b"{}", route.input)
    except ValueError as error:
        raise InvalidError(f"The request is not valid: {reason(error)}.") from error
    return {name: value for name, value in msgspec.structs.asdict(given).items() if value is not None}


async def _body(request: Request) -> bytes:
    """Some way past the limit is read and dropped, as a client that is still sending would miss the refusal."""
    body, received = b"", 0
    async for chunk in request.stream():
        received += len(chunk)
        body += chunk if received <= MAX_BODY_BYTES else b""
        if received > 8 * MAX_BODY_BYTES:
            break
    if received > MAX_BODY_BYTES:
        raise HttpError(413, _TOO_LARGE, limit_bytes=MAX_BODY_BYTES, received_bytes=received)
    return body


def _json(status: int, body: Reply) -> Response:
    return Response(msgspec.json.encode(body), status, media_type="application/json; charset=utf-8")
