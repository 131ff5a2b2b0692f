"""`watchbill worker`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from watchbill.cli.output import json_option, print_json, print_text
from watchbill.cli.runtime_options import config_option, log_to_stderr


@click.command()
@config_option
@json_option
def worker(config: Path | None, as_json: bool) -> None:
    """Run tasks, heartbeats and workflows, beside any others on the same database. SIGTERM lets running ones end."""
    from watchbill.agents import Settings
    from watchbill.base.http_server import run_async
    from watchbill.loop import work

    log_to_stderr(progress=sys.stderr.isatty())

    def on_ready(workers: int) -> None:
        if as_json:
            print_json({"status": "ready", "pid": os.getpid(), "workers": workers})
        else:
            print_text(f"The worker is ready. Workers on this database: {workers}.")

    with suppress(KeyboardInterrupt):
        run_async(work(Settings.load(config), on_ready))
