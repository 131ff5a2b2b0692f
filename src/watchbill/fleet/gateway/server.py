"""Running the fleet. As a program, this is the fleet that is started on demand."""

import asyncio
import logging
import secrets
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from watchbill.base.errors import UsageError
from watchbill.base.http_guard import bearer_token, is_key, is_loopback
from watchbill.base.http_server import listen, run_async, serve, url_of
from watchbill.fleet.errors import ApiError
from watchbill.fleet.fleet import open_fleet
from watchbill.fleet.gateway.control import Control
from watchbill.fleet.gateway.dispatch import Dispatcher
from watchbill.fleet.gateway.errors import error_response, refusal_response
from watchbill.fleet.gateway.inference import Inference
from watchbill.fleet.gateway.listeners import control_socket, peer_socket
from watchbill.fleet.gateway.peer_port import PeerPort
from watchbill.fleet.gateway.reports import HEALTH_PATH, report_routes
from watchbill.fleet.gateway.wire import make_app
from watchbill.fleet.nodes.membership import join_fleet
from watchbill.fleet.nodes.roster import enrol
from watchbill.fleet.running import Endpoint, announced
from watchbill.fleet.settings import Settings, fleet_folder, load_settings


@dataclass(frozen=True)
class Daemon:
    """What a daemon has beyond `serve`."""

    socket: Path | None = None
    listen: str | None = None
    """`HOST` or `HOST:PORT` of the peer port, which stays closed without it."""
    advertise: str | None = None
    invitation: str | None = None


class Listening(msgspec.Struct, frozen=True, omit_defaults=True):
    base_url: str
    socket: str | None = None
    peer_address: str | None = None


async def serve_fleet(
    port: int,
    on_ready: Callable[[Listening], None],
    config: Path | None = None,
    *,
    host: str = "127.0.0.1",
    daemon: Daemon | None = None,
) -> None:
    """Serve until cancelled. Meanwhile this is the fleet that `local_fleet` gives to everyone."""
    settings = load_settings(config)
    if not (is_loopback(host) or settings.api_key):
        raise UsageError(f"Serving on {host} needs a key.", "Set WATCHBILL_FLEET_API_KEY, or leave out --host.")
    async with _serving(settings, host, port, daemon, on_demand=False) as listening:
        on_ready(listening)


@asynccontextmanager
async def _serving(
    settings: Settings, host: str, port: int, daemon: Daemon | None, *, on_demand: bool
) -> AsyncIterator[Listening]:
    """The block runs once every listener is open. Its end then waits for cancellation."""
    with ExitStack() as held:
        public = held.enter_context(listen(host, port))
        endpoint = Endpoint(f"{url_of(public)}/v1", settings.api_key or "unused")
        control = peers = address = None
        if daemon:
            control = held.enter_context(control_socket(daemon.socket or fleet_folder() / "daemon.sock"))
            if daemon.listen:
                peers, address = held.enter_context(peer_socket(daemon.listen, daemon.advertise))
            enrol(settings.name, address)
            if daemon.invitation:
                await join_fleet(daemon.invitation, settings.config)
        async with open_fleet(settings) as fleet:
            dispatcher = Dispatcher(fleet)
            routes = [*Inference(dispatcher, "fleet").routes(), *report_routes(fleet)]
            work: list[Coroutine[Any, Any, None]] = [fleet.peers.follow(), fleet.keep_fresh()]
            work.append(serve(_keyed_app(routes, settings.api_key), public, refusal_response))
            if control:
                work.append(serve(make_app([*routes, *Control(fleet, endpoint).routes()]), control, refusal_response))
            if peers:
                work.append(PeerPort(dispatcher).serve(peers))
            with announced(endpoint, settings.context, on_demand=on_demand):
                async with asyncio.TaskGroup() as tasks:
                    for coroutine in work:
                        tasks.create_task(coroutine)
                    yield Listening(endpoint.base_url, control.getsockname() if control else None, address)


def _keyed_app(routes: list[Route], key: str | None) -> ASGIApp:
    def keyed(app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            is_open = not key or scope["type"] != "http" or scope["path"] == HEALTH_PATH
            if is_open or is_key(bearer_token(Headers(scope=scope)), key or ""):
                return await app(scope, receive, send)
            error = ApiError(401, "The fleet's key is missing or wrong. Send it as a bearer token.", "invalid_api_key")
            return await error_response(Request(scope), error)(scope, receive, send)

        return guarded

    return make_app(routes, Middleware(keyed))


async def _serve_on_demand(config: Path) -> None:
    """Nobody types this fleet's key, so it can always have one, which keeps the machine's other users out."""
    settings = msgspec.structs.replace(load_settings(config), api_key=secrets.token_hex(24))
    async with _serving(settings, "127.0.0.1", 0, None, on_demand=True) as listening:
        logging.info("Serving at %s", listening.base_url)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    with suppress(KeyboardInterrupt):
        run_async(_serve_on_demand(Path(sys.argv[1])))
