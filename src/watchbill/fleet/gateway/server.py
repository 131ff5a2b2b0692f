"""Running the fleet. As a program, this is the fleet that is started on demand."""

import asyncio
import logging
import secrets
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from socket import socket

import msgspec
from starlette.requests import Request

from watchbill.base.errors import UsageError
from watchbill.base.http_guard import bearer_token, is_key
from watchbill.base.http_server import is_loopback, listen, run_async, serve, url_of
from watchbill.fleet.errors import ApiError
from watchbill.fleet.fleet import open_fleet
from watchbill.fleet.gateway.control import Control
from watchbill.fleet.gateway.dispatch import Dispatcher
from watchbill.fleet.gateway.errors import refusal_response
from watchbill.fleet.gateway.inference import Inference
from watchbill.fleet.gateway.listeners import control_socket, peer_socket
from watchbill.fleet.gateway.peer_port import PeerPort
from watchbill.fleet.gateway.reports import HEALTH_PATH, report_routes
from watchbill.fleet.gateway.wire import make_app
from watchbill.fleet.nodes.invitations import Invitation
from watchbill.fleet.nodes.membership import join_fleet
from watchbill.fleet.nodes.roster import enrol, read_roster
from watchbill.fleet.registry.catalogue import catalogue
from watchbill.fleet.running import Endpoint, announced
from watchbill.fleet.runtimes.attachments import read_attachments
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
    for read in (catalogue, read_attachments, read_roster):
        read()  # A bad file is reported now, and not by every request.
    with listen(host, port) as public:
        await _serve(settings, public, on_ready, daemon)


async def _serve(
    settings: Settings,
    public: socket,
    on_ready: Callable[[Listening], None],
    daemon: Daemon | None,
    *,
    on_demand: bool = False,
) -> None:
    endpoint = Endpoint(f"{url_of(public)}/v1", settings.api_key or "unused")
    async with AsyncExitStack() as held:
        control, peers, address = await _open_daemon(daemon, settings, held) if daemon else (None, None, None)
        fleet = await held.enter_async_context(open_fleet(settings))
        dispatcher = Dispatcher(fleet)
        routes = [*Inference(dispatcher, "fleet").routes(), *report_routes(fleet)]
        held.enter_context(announced(endpoint, settings.context, on_demand=on_demand))
        on_ready(Listening(endpoint.base_url, control.getsockname() if control else None, address))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(fleet.keep_fresh())
            tasks.create_task(fleet.peers.follow())
            tasks.create_task(serve(make_app(routes, partial(_require_key, settings)), public, refusal_response))
            if control:
                app = make_app([*routes, *Control(fleet, endpoint).routes()])
                tasks.create_task(serve(app, control, refusal_response))
            if peers:
                tasks.create_task(PeerPort(dispatcher).serve(peers))


async def _open_daemon(
    daemon: Daemon, settings: Settings, held: AsyncExitStack
) -> tuple[socket, socket | None, str | None]:
    """Take the control socket and the peer port, and then tell the fleet where that port is."""
    control = held.enter_context(control_socket(daemon.socket or fleet_folder() / "daemon.sock"))
    peers, address = held.enter_context(peer_socket(daemon.listen, daemon.advertise)) if daemon.listen else (None, None)
    enrol(settings.name, address)
    if daemon.invitation and not Invitation.parse(daemon.invitation).was_accepted():
        await join_fleet(daemon.invitation, settings.config)
    return control, peers, address


def _require_key(settings: Settings, request: Request) -> None:
    key = settings.api_key
    if key and request.scope["path"] != HEALTH_PATH and not is_key(bearer_token(request.headers), key):
        raise ApiError(401, "The fleet's key is missing or wrong. Send it as a bearer token.", "invalid_api_key")


def _main(config: str) -> None:
    """Nobody types this fleet's key, so it can always have one, which keeps the machine's other users out."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    settings = msgspec.structs.replace(load_settings(Path(config)), api_key=secrets.token_hex(24))
    with suppress(KeyboardInterrupt), listen("127.0.0.1", 0) as public:
        run_async(_serve(settings, public, lambda listening: None, None, on_demand=True))


if __name__ == "__main__":
    _main(sys.argv[1])
