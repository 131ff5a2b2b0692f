"""`watchbill up`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from watchbill.cli.output import print_text
from watchbill.cli.runtime_options import config_option, log_to_stderr

if TYPE_CHECKING:
    from fastapi import FastAPI


@click.command()
@config_option
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
def up(config: Path | None, port: int, host: str) -> None:
    """Start the database, the agent server and its pages, and print the link that logs you in."""
    from watchbill import web
    from watchbill.agents import Settings
    from watchbill.base.http_server import run_async
    from watchbill.loop import has_parts, serve_agents

    log_to_stderr(progress=sys.stderr.isatty())
    settings = Settings.load(config)

    def on_ready(app: "FastAPI", url: str) -> None:
        print_text(f"watchbill is up: {url}{web.add_pages(app) if has_parts() else '/docs'}")
        print_text(f"The API's key is in {'the setting API_KEY' if settings.api_key else settings.key_file}.")
        print_text(f"Your bots and settings go in {settings.config}.")
        providers = ", ".join(app.state.runtime.providers.enabled())
        print_text(f"Models come from {providers or 'the local fleet, since no provider is set up'}.")

    with suppress(KeyboardInterrupt):
        run_async(serve_agents(settings, host, port, on_ready))
