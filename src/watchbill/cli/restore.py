"""`watchbill restore`."""

from pathlib import Path

import click

from watchbill.cli.output import json_option, print_json, print_text
from watchbill.cli.runtime_options import config_option


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@config_option
@json_option
def restore(file: Path, config: Path | None, as_json: bool) -> None:
    """Restore the backup FILE into an empty home. Nothing is ever overwritten.

    A backup holds code and schedules that will run, so restore only your own.
    """
    from watchbill import agents
    from watchbill.base.home import home
    from watchbill.base.http_server import run_async

    manifest = run_async(agents.restore(file, config))
    if as_json:
        print_json({"home": home(), "manifest": manifest})
    else:
        print_text(f"Restored the backup of {manifest.created_at:%Y-%m-%d %H:%M} UTC into {home()}.")
        print_text("Its schedules go on with the next `watchbill up`.")
