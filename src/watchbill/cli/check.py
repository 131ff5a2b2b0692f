"""`watchbill check`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from watchbill.base.home import default_config
from watchbill.cli.output import json_option, print_json, print_text
from watchbill.cli.runtime_options import config_option


@click.command()
@config_option
@json_option
def check(config: Path | None, as_json: bool) -> None:
    """Load a config folder, with no database, and say what is wrong in it or has no effect.

    This runs the folder's Python files. The exit status is 1 if there are errors.
    """
    from watchbill.agents import check_config

    report = check_config(config, _loop_tools())
    if as_json:
        print_json(report)
    else:
        for label, problems in (("warning", report.warnings), ("error", report.errors)):
            for problem in problems:
                print_text(f"{label}: {problem}")
        counts = ", ".join(f"{kind}: {count}" for kind, count in report.loaded.items())
        print_text(f"Loaded {counts}\nfrom {config or default_config()}, beside what is built in.")
    sys.exit(1 if report.errors else 0)


def _loop_tools() -> Iterator[str]:
    """A generator, since loading them takes as long as the rest of the check."""
    from watchbill import loop

    if loop.has_parts():
        yield from loop.TOOL_NAMES
