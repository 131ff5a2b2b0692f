"""The `view` group, and the view that its commands act on."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from watchbill import coord
from watchbill.cli.dialect import IDENTITY, PATH, ambient, announce, command_maker, given

if TYPE_CHECKING:
    from watchbill.coord import WorkspaceView

command = command_maker([ambient("--root", type=PATH, help="The repo [default: the one you are in]."), *IDENTITY])


@click.group()
def view() -> None:
    """Orient in a repo, take leases and leave handoffs."""


def reading(agent: str | None = None) -> "WorkspaceView":
    return coord.WorkspaceView.open(given("root"), agent or given("agent") or coord.default_agent(given("passport")))


def changing(agent: str | None = None) -> "WorkspaceView":
    """Whoever changes the view gets a passport if they can, so that those they hold up can notify them."""
    opened = reading(agent)
    with suppress(coord.InvalidError, OSError):
        coord.ensure_passport(agent or given("agent"), given("passport"))
    announce(opened.agent)
    return opened
