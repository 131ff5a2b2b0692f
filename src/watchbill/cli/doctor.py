"""`watchbill doctor`."""

import sys
from pathlib import Path

import click

from watchbill.cli.output import json_option, print_json, print_text
from watchbill.cli.runtime_options import config_option
from watchbill.cli.table import checks_text


@click.command()
@config_option
@json_option
def doctor(config: Path | None, as_json: bool) -> None:
    """Check the grader, this repo's view and hooks, the agent runtime and the fleet. Exits 1 if a check fails."""
    from watchbill.loop import examine

    checkup = examine(config)
    if as_json:
        print_json(checkup)
    else:
        print_text("\n\n".join(f"{part.upper()}\n{checks_text(checks)}" for part, checks in checkup.parts.items()))
    sys.exit(0 if checkup.ok else 1)
