"""`space serve`."""

from contextlib import suppress
from pathlib import Path

import click

from watchbill import coord
from watchbill.cli.dialect import PATH, command_maker, given, show_line
from watchbill.cli.output import print_text, warn
from watchbill.cli.space.group import STORAGE, server_token, space, store


@command_maker(STORAGE)(space)
@click.option("--passport", "paths", type=PATH, multiple=True, help="Accept this passport [default: all of yours].")
@click.option("--passport-id", "aliases", multiple=True, help="An alias for the passport in the same position.")
@click.option("--agents-dir", "folders", type=PATH, multiple=True, help="Accept the passports in this folder.")
@click.option("--no-watch", is_flag=True, help="Read those folders only once.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, clients need a token.")
@click.option("--port", type=int, default=18791, show_default=True, help="0 picks a free one.")
@click.option("--runtime-version", "version", hidden=True)
@click.option("--build-hash", hidden=True)
@click.option("--runtime-profile", hidden=True)
@click.option("--runtime-source-hash", hidden=True)
def serve(
    paths: tuple[Path, ...],
    aliases: tuple[str, ...],
    folders: tuple[Path, ...],
    no_watch: bool,
    host: str,
    port: int,
    **labels: str | None,
) -> None:
    """Serve the spaces over HTTP, to the given passports."""
    from watchbill.base import http_server

    with http_server.listen(host, port) as listener:
        bound = coord.BoundPassports(paths, aliases, folders, watch=not no_watch)
        token = server_token() or (None if http_server.is_loopback(listener.getsockname()[0]) else _own_token())
        health = {name: label for name, label in labels.items() if label}
        app = coord.create_server(data_dir=store().folder, identity=bound, token=token, health=health)
        url, identities = http_server.url_of(listener), bound.identities()
        first = {key: identities[0][key] for key in ("passportId", "agentId")}

        async def announce_and_serve() -> None:
            if given("json"):
                address = {"url": url, "host": host, "port": listener.getsockname()[1]}
                show_line({"event": "listening", **address, **first, "identities": identities})
            else:
                print_text(f"seed-space serve listening on {url}\npassport: {first['passportId']}")
            await http_server.serve(app, listener, coord.refusal)

        with suppress(KeyboardInterrupt):  # A signal is how a server is meant to end.
            http_server.run_async(announce_and_serve())


def _own_token() -> str:
    from watchbill.base.files import stored_key
    from watchbill.base.home import home

    path = home() / "space.token"
    warn(f"Clients need WATCHBILL_SPACE_TOKEN set to the token in {path}.")
    return stored_key(path)
