"""Listening on a port, and serving an ASGI app on it until a signal arrives."""

import asyncio
import errno
import ipaddress
import logging
import signal
import socket
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from watchbill.base.errors import WatchbillError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from watchbill.base.http_guard import Refuse

T = TypeVar("T")

_M_ARENA_MAX = -8


def listen(host: str, port: int) -> socket.socket:
    """Take the port (0 for any) before anything slow starts, so that a busy one is reported at once."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise WatchbillError(
                f"Port {port} on {host} is already in use.", "Stop what listens there, or choose another with --port."
            ) from error
        raise WatchbillError(f"Cannot listen on {host}, port {port}: {error}.", "Check --host and --port.") from error


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def url_of(listener: socket.socket) -> str:
    """The address at which a client on this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve(app: "ASGIApp", listener: socket.socket, refuse: "Refuse | None" = None, **options: Any) -> None:
    """Serve behind the guard until cancelled, then give open requests a moment to end. `options` are uvicorn's."""
    import uvicorn

    from watchbill.base.http_guard import BoundedProtocol, HttpGuard

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            yield  # `run_async` turns signals into cancellation, for the whole program.

    logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
    options.setdefault("http", BoundedProtocol)
    guarded = HttpGuard(app, loopback=is_loopback(listener.getsockname()[0]), refuse=refuse)
    server = Server(
        uvicorn.Config(
            guarded,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=120,  # Longer than clients keep an idle connection, so none is closed as it is used.
            timeout_graceful_shutdown=2,
            **options,
        )
    )
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """uvicorn logs an error, and a traceback for each, when it cancels requests on the way out."""
    cancelled = record.exc_info and record.exc_info[0] is asyncio.CancelledError
    return not (cancelled or "graceful shutdown exceeded" in str(record.msg))


def run_async(main: Coroutine[Any, Any, T]) -> T:
    """Run a command. SIGINT, SIGTERM and SIGHUP cancel it, let it clean up, then raise `KeyboardInterrupt`."""
    import uvloop

    async def cancellable() -> T:
        task = asyncio.ensure_future(main)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        return await task

    _share_one_heap()
    try:
        return uvloop.run(cancellable())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def _share_one_heap() -> None:
    """glibc gives each thread a heap of its own, and each keeps its largest size: a server would grow for hours."""
    import ctypes

    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_ARENA_MAX, 1)
