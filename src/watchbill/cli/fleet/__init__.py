"""`watchbill fleet`: pull, place and serve open-weight models."""

import click

from watchbill.cli.fleet import machines, models, runs, servers

fleet = click.Group(
    "fleet",
    [*machines.COMMANDS, *models.COMMANDS, *runs.COMMANDS, *servers.COMMANDS],
    help="Run open-weight models where they fit, behind one OpenAI-compatible address.",
)
