"""`watchbill check`."""

import sys
from pathlib import Path

import click

from watchbill.cli.output import json_option, print_json, print_text
from watchbill.cli.runtime_options import config_option


@click.command()
@config_option
@json_option
def check(config: Path | None, as_json: bool) -> None:
    """Load a config folder, with no database, and say what is wrong in it or has no effect.

    This runs the folder's Python files. The exit status is 1 if there are errors.
    """
    from watchbill import loop
    from watchbill.agents import check_config

    report = check_config(config, loop.TOOL_NAMES if loop.has_parts() else ())
    if as_json:
        print_json(report)
    else:
        for label, problems in (("warning", report.warnings), ("error", report.errors)):
            for problem in problems:
                print_text(f"{label}: {problem}")
        print_text("Loaded " + ", ".join(f"{kind}: {count}" for kind, count in report.loaded.items()))
    sys.exit(1 if report.errors else 0)
