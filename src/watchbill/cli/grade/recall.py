"""`grade rates`, `handoff`, `carry-forward`, `commits`, `blame`, `search`, `asks`, `beliefs` and `ask`."""

from collections.abc import Callable
from functools import partial
from typing import Unpack, get_args

import click

from watchbill import grade
from watchbill.cli.grade.options import F, filter_options, reading_progress, refresh
from watchbill.cli.output import json_option, print_json, print_text, warn
from watchbill.grade.outcome_rates import RateGrouping
from watchbill.grade.recall.passages import Kind
from watchbill.grade.records import Filters


def _limit_option(default: int | None) -> Callable[[F], F]:
    return click.option(
        "--limit", type=click.IntRange(1, 10**9), default=default, show_default=True, metavar="N", help="At most N."
    )


def _budget_option(default: int) -> Callable[[F], F]:
    return click.option("--budget", default=default, show_default=True, metavar="TOKENS", help="At most this long.")


def _model_flag(name: str, use: str) -> Callable[[F], F]:
    """Its value is the model. Only the command line can give one: no setting and no variable does."""

    def find_fleet(context: click.Context, option: click.Parameter, given: bool) -> "grade.Helper | None":
        if not given:
            return None
        from watchbill.loop import FleetHelper

        return FleetHelper(name, warn)

    return click.option(name, "helper", is_flag=True, callback=find_fleet, help=f"Have the fleet's model {use}.")


@click.command()
@click.option("--by", type=click.Choice(get_args(RateGrouping)), default="model", show_default=True)
@click.option("--min-n", type=click.IntRange(0), default=20, show_default=True, help="Fewer attempts are marked thin.")
@filter_options
@json_option
def rates(by: RateGrouping, min_n: int, as_json: bool, **filters: Unpack[Filters]) -> None:
    """See how often work ends verified, and at what cost."""
    refresh()
    found = grade.rates(by, min_n=min_n, **filters)
    if as_json:
        print_json(found)
        return
    from watchbill.cli.grade.findings import print_rates

    print_rates(found)


@click.command()
@click.argument("session_id", metavar="ID")
@_budget_option(1000)
@json_option
def handoff(session_id: str, budget: int, as_json: bool) -> None:
    """Brief the next agent on one session."""
    refresh()
    brief = grade.handoff(session_id, budget=budget)
    if as_json:
        print_json(brief)
    else:
        print_text(brief.text, end="")


@click.command("carry-forward")
@_limit_option(3)
@_budget_option(1500)
@filter_options
@json_option
def carry_forward(limit: int, budget: int, as_json: bool, **filters: Unpack[Filters]) -> None:
    """Brief the next agent on this repo's latest sessions."""
    refresh()
    filters["repo"] = filters.get("repo") or "."
    briefs = grade.carry_forward(limit=limit, budget=budget, **filters)
    if as_json:
        print_json(briefs)
    else:
        none = "No session was found in this repo. Name another with --repo.\n"
        print_text("\n".join(brief.text for brief in briefs) or none, end="")


@click.command()
@click.option("--suspect", is_flag=True, help="Only those made without a current pass, or past the hooks.")
@_limit_option(None)
@filter_options
@json_option
def commits(suspect: bool, limit: int | None, as_json: bool, **filters: Unpack[Filters]) -> None:
    """List agents' commits and pushes, with the verdict then."""
    refresh()
    found = grade.commits(suspect=suspect, limit=limit, **filters)
    if as_json:
        print_json(found)
        return
    from watchbill.cli.grade.findings import print_commits

    print_commits(found)


@click.command()
@click.argument("file")
@_limit_option(20)
@filter_options
@json_option
def blame(file: str, limit: int, as_json: bool, **filters: Unpack[Filters]) -> None:
    """See which sessions changed a file, and why.

    FILE is a file or a folder, or the end of a path.
    """
    refresh()
    found = grade.blame(file, limit=limit, **filters)
    if as_json:
        print_json(found)
        return
    from watchbill.cli.grade.findings import print_blame

    print_blame(found)


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only this kind of text.")
@click.option("--session", "session_id", metavar="ID", help="Only this session.")
@_limit_option(10)
@filter_options
@json_option
def search(
    words: tuple[str, ...],
    kind: Kind | None,
    session_id: str | None,
    limit: int,
    as_json: bool,
    **filters: Unpack[Filters],
) -> None:
    """Search prompts, replies, commands, output and edits.

    Case and endings do not matter. Put double quotes round a phrase: '"connection refused" postgres'.
    """
    refresh()
    with reading_progress("Indexing text") as progress:
        hits = grade.search(
            " ".join(words), limit=limit, kind=kind, session_id=session_id, progress=progress, **filters
        )
    if as_json:
        print_json(hits)
        return
    from watchbill.cli.grade.findings import print_hits

    print_hits(hits)


@click.command()
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--unanswered", is_flag=True, help="Only those that still wait for an answer.")
@_model_flag("--summarize", "sum up each answer")
@_limit_option(20)
@filter_options
@json_option
def asks(
    session_id: str | None,
    unanswered: bool,
    helper: "grade.Helper | None",
    limit: int,
    as_json: bool,
    **filters: Unpack[Filters],
) -> None:
    """List the questions that were asked, and their answers.

    Without an ID, those of the latest sessions.
    """
    refresh()
    with reading_progress("Indexing text") as progress:
        found = grade.asks(session_id, unanswered=unanswered, limit=limit, progress=progress, **filters)
    if helper:
        found = grade.summarize(found, helper)
    if as_json:
        print_json(found)
        return
    from watchbill.cli.grade.findings import print_asks

    print_asks(found)


@click.command()
@click.argument("statement", nargs=-1, required=True)
@_model_flag("--resolve-entities", "tie plain words to a name in the code")
@_limit_option(10)
@filter_options
@json_option
def beliefs(
    statement: tuple[str, ...], helper: "grade.Helper | None", limit: int, as_json: bool, **filters: Unpack[Filters]
) -> None:
    """Check a statement against what sessions said and saw.

    Name what it is about: 'parse_date accepts time zones', 'config.toml exists', 'the tests pass'.
    """
    refresh()
    with reading_progress("Indexing text") as progress:
        check = partial(grade.resolved_beliefs, helper=helper) if helper else partial(grade.beliefs)
        belief = check(" ".join(statement), limit=limit, progress=progress, **filters)
    if as_json:
        print_json(belief)
        return
    from watchbill.cli.grade.findings import print_belief

    print_belief(belief)


@click.command()
@click.argument("question", nargs=-1, required=True)
@_model_flag("--route", "pick the command")
@filter_options
@json_option
def ask(question: tuple[str, ...], helper: "grade.Helper | None", as_json: bool, **filters: Unpack[Filters]) -> None:
    """Answer a question about your sessions, with a receipt.

    Such as "who changed cart.py?", "what did codex cost last week?" or "where were we in this repo?".
    """
    refresh()
    with reading_progress("Indexing text") as progress:
        answering = partial(grade.routed_ask, helper=helper) if helper else partial(grade.ask)
        answer = answering(" ".join(question), progress=progress, **filters)
    if as_json:
        print_json(answer)
        return
    from watchbill.cli.grade.findings import print_answer

    print_answer(answer)
