"""Serving, and attaching other servers."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from watchbill import fleet as api
from watchbill.base.errors import UsageError
from watchbill.cli.fleet.terminal import wait
from watchbill.cli.output import json_option, print_result

_host_option = click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs FLEET_API_KEY.")
_port_option = click.option("--port", type=click.IntRange(0, 65535), default=8088, show_default=True, help="0: any.")


@click.command()
@_host_option
@_port_option
@json_option
def serve(host: str, port: int, as_json: bool) -> None:
    """Serve the fleet's models, until stopped."""
    _serve(host, port, None, as_json)


@click.command()
@_host_option
@_port_option
@click.option("--listen", metavar="HOST[:PORT]", help="Open the peer port (8765) here. Without it, it stays closed.")
@click.option("--advertise", metavar="HOST[:PORT]", help="Where the other nodes reach it, if not at --listen.")
@click.option("--join", "invitation", metavar="INVITATION", help="First join the fleet that made this.")
@click.option("--socket", type=click.Path(path_type=Path), help="By default, fleet/daemon.sock in the home folder.")
@json_option
def daemon(
    host: str,
    port: int,
    listen: str | None,
    advertise: str | None,
    invitation: str | None,
    socket: Path | None,
    as_json: bool,
) -> None:
    """Serve, with a Unix socket for control and a port for other nodes."""
    if advertise and not listen:
        raise UsageError("--advertise needs --listen.")
    _serve(host, port, api.Daemon(socket, listen, advertise, invitation), as_json)


@click.command()
@click.argument("name")
@click.argument("url")
@json_option
def attach(name: str, url: str, as_json: bool) -> None:
    """Add the OpenAI-compatible server at URL, as NAME. Its models keep their names."""
    server = wait(api.attach_server(name, url))
    models = ", ".join(model.id for model in server.models) or "no models yet"
    print_result(server, as_json, lambda _: f"Attached {name} at {server.base_url}, with {models}.")


@click.command()
@click.argument("name")
@json_option
def detach(name: str, as_json: bool) -> None:
    """Forget the attached server NAME."""
    print_result(api.detach_server(name), as_json, lambda _: f"Detached {name}.")


def _serve(host: str, port: int, daemon: "api.Daemon | None", as_json: bool) -> None:
    import logging

    logging.basicConfig(format="%(message)s")
    logging.getLogger(api.__name__).setLevel(logging.INFO)
    announce = partial(print_result, as_json=as_json, as_text=_listening_text)
    with suppress(KeyboardInterrupt):
        wait(api.serve_fleet(port, announce, host=host, daemon=daemon))


def _listening_text(listening: "api.Listening") -> str:
    lines = [
        f"The fleet's OpenAI-compatible address is {listening.base_url} (Ctrl-C stops it).",
        listening.socket and f"Its control socket is {listening.socket}.",
        listening.peer_address and f"Other nodes reach it at {listening.peer_address}: see `watchbill fleet invite`.",
    ]
    return "\n".join(filter(None, lines))


COMMANDS = [serve, daemon, attach, detach]
