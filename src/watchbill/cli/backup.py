"""`watchbill backup`."""

from datetime import UTC, datetime
from pathlib import Path

import click

from watchbill.cli.output import json_option, print_json, print_text
from watchbill.cli.runtime_options import config_option


@click.command()
@click.argument("file", type=click.Path(path_type=Path), required=False)
@config_option
@json_option
def backup(file: Path | None, config: Path | None, as_json: bool) -> None:
    """Write the database, the config folder, the workspaces and the rest of the home to FILE.

    Servers and workers may keep running. If FILE is a folder or is left out, the archive is named for the time.
    """
    from watchbill.agents import Settings, back_up
    from watchbill.base.http_server import run_async

    file = file or Path()
    if file.is_dir():
        file /= f"watchbill-{datetime.now(UTC):%Y%m%d-%H%M%S}.tar.gz"
    manifest = run_async(back_up(Settings.load(config), file))
    if as_json:
        print_json({"path": file.resolve(), "bytes": file.stat().st_size, "manifest": manifest})
    else:
        print_text(f"Wrote {file} ({file.stat().st_size:,} bytes). It holds your keys: keep it private.")
