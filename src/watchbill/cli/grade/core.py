"""`grade scan`, `sessions`, `show` and `usage`. The modules that draw are imported only when there is no `--json`."""

from typing import Unpack, get_args

import click

from watchbill import grade
from watchbill.cli.grade.options import filter_options, refresh
from watchbill.cli.output import json_option, print_json, print_text
from watchbill.grade.records import Filters, Grouping

_SCREENFUL = 50


@click.command()
@click.argument("paths", nargs=-1)
@json_option
def scan(paths: tuple[str, ...], as_json: bool) -> None:
    """Grade new and changed transcripts.

    Without PATHS, those in every harness's own folder. Files and folders that you name are remembered.
    """
    result = refresh(paths)
    if as_json:
        print_json(result)
        return
    print_text(f"Sessions: {result.sessions:,}. Files: {result.files:,}.")
    for skipped in result.skipped:
        print_text(f"{skipped.path}: {skipped.reason}")


@click.command()
@filter_options
@click.option(
    "--limit", type=click.IntRange(1, 10**9), metavar="N", help=f"At most N. The table stops at {_SCREENFUL}."
)
@json_option
def sessions(limit: int | None, as_json: bool, **filters: Unpack[Filters]) -> None:
    """List sessions with their verdicts, newest first."""
    scanned = refresh()
    if as_json:
        print_json(grade.sessions(limit=limit, **filters))
        return
    from watchbill.cli.grade.report import print_sessions

    shown = grade.sessions(limit=limit or _SCREENFUL, **filters)
    print_sessions(shown, 0 if limit else sum(grade.verdict_counts(**filters).values()) - len(shown), scanned)


@click.command()
@click.argument("session_id", metavar="ID")
@json_option
def show(session_id: str, as_json: bool) -> None:
    """Explain one session's verdict and score, with receipts.

    The first few characters of its ID are enough.
    """
    refresh()
    session = grade.show(session_id)
    if as_json:
        print_json(session)
        return
    from watchbill.cli.grade.explanation import print_session

    print_session(session)


@click.command()
@click.option("--by", type=click.Choice(get_args(Grouping)), default="harness", show_default=True)
@filter_options
@json_option
def usage(by: Grouping, as_json: bool, **filters: Unpack[Filters]) -> None:
    """Add up tokens and cost."""
    scanned = refresh()
    rows = grade.usage(by, **filters)
    if as_json:
        print_json(rows)
        return
    from watchbill.cli.grade.report import print_usage

    print_usage(by, rows, scanned)
