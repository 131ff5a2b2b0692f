"""`watchbill feed`."""

import sys
from typing import TYPE_CHECKING, Unpack

import click

from watchbill.base.errors import WatchbillError
from watchbill.cli.grade.options import filter_options, refresh
from watchbill.cli.outcome_table import outcome_table
from watchbill.cli.output import json_option, print_json, print_text, warn
from watchbill.grade.records import Filters

if TYPE_CHECKING:
    from watchbill.loop import Feed


@click.command()
@filter_options
@click.option("--yes", is_flag=True, help="Write it without asking.")
@json_option
def feed(yes: bool, as_json: bool, **filters: Unpack[Filters]) -> None:
    """Give the fleet's registry each model's verified rate and cost, for `model: auto` and `fleet recommend`.

    It shows the table, and asks. The table holds sums and no session, and replaces this machine's last one.
    """
    from watchbill.loop import feed_outcomes

    if filters.get("verdict"):
        raise click.UsageError("--verdict would choose the outcome, so the rates would be false.")

    def approve(table: "Feed") -> bool:
        asking = not yes and sys.stdin.isatty()
        if asking or not as_json:
            (warn if as_json else print_text)(_preview(table))
        return yes or (asking and click.confirm("Write it?", err=True))

    refresh()
    table = feed_outcomes(approve, **filters)
    if as_json:
        print_json(table)
    elif table.written:
        print_text("Written.")
    elif not table.rows:
        print_text("There is no attempt to feed. `watchbill trial` makes some.")
    if table.rows and not table.written:
        raise WatchbillError("Nothing was written.", "To approve without being asked, add --yes.")


def _preview(table: "Feed") -> str:
    lines = [outcome_table(table.rows, ["class", "model", "runtime", "system"]), ""]
    if table.set_apart:
        lines.append(
            f"Set apart: {table.set_apart:,} that changed nothing, failed on older failures or cannot be costed."
        )
    if table.measurements:
        lines.append(f"Joined on run_id, and kept in the corpus: {table.measurements:,} of the fleet's measurements.")
    return "\n".join([*lines, f"This table, signed by this machine's key, goes to {table.path}"])
