"""`view run`: an agent's own journal of its work."""

from typing import TYPE_CHECKING, Any

import click

from watchbill.cli.dialect import required, show, table
from watchbill.cli.output import warn
from watchbill.cli.view.group import changing, command, reading, view

if TYPE_CHECKING:
    from watchbill.coord import Run

_OUTCOME = click.Choice(["completed", "blocked", "failed"])
_run_id = click.option("--run-id", help="[default: your newest run in progress]")
_words = click.argument("words", nargs=-1, metavar="[TEXT]...")
_summary = click.option("--summary", help="The text, if not given as arguments.")


@view.group()
def run() -> None:
    """Keep a journal of your work towards one goal."""


@command(run)
@_words
@click.option("--goal", help="The goal, if not given as arguments.")
@click.option("--new", is_flag=True, help="Even though you have a run in progress.")
@click.option("--task", "task_id", metavar="ID", help="The task that it serves.")
@click.option("--claim", multiple=True, metavar="TARGET", help="A lease that ends with the run.")
@click.option("--force", is_flag=True, help="Despite the task's owner or blockers, and without refused leases.")
def start(words: tuple[str, ...], goal: str | None, **options: Any) -> None:
    """Begin a run."""
    started = changing().runs.start(required("--goal", goal, words), **options)
    for warning in started.warnings:
        warn(f"warning: {warning}")
    show(started, _table([started.run]))


@command(run)
@_words
@_summary
@click.option("--changed-path", "changed_paths", multiple=True)
@_run_id
def log(words: tuple[str, ...], summary: str | None, **options: Any) -> None:
    """Record a step."""
    _show(changing().runs.log(required("--summary", summary, words), **options))


@command(run)
@_words
@_summary
@_run_id
def decision(words: tuple[str, ...], summary: str | None, run_id: str | None) -> None:
    """Record a decision."""
    _show(changing().runs.decide(required("TEXT", summary, words), run_id=run_id))


@command(run)
@_words
@_summary
@_run_id
def thread(words: tuple[str, ...], summary: str | None, run_id: str | None) -> None:
    """Record something left open. It becomes a task."""
    _show(changing().runs.thread(required("TEXT", summary, words), run_id=run_id))


@command(run)
@click.option("--command", required=True)
@click.option("--status", required=True, type=click.Choice(["passed", "failed", "skipped"]))
@click.option("--notes")
@_run_id
def verify(**check: Any) -> None:
    """Record the result of a check that you ran."""
    _show(changing().runs.verify(**check))


@command(run)
@click.argument("outcome", type=_OUTCOME, default="completed")
@click.option("--status", type=_OUTCOME, help="The outcome, if not given as an argument.")
@click.option("--cause", help="Why it is blocked, or failed.")
@click.option("--force", is_flag=True, help="Complete it though its work is not committed.")
@click.option("--handoff-to", metavar="AGENT", help="Give this agent a task to carry on.")
@click.option("--handoff-note")
@_run_id
def finish(outcome: Any, status: Any, **options: Any) -> None:
    """End a run, and its leases."""
    _show(changing().runs.finish(status or outcome, **options))


@command(run)
@click.option("--older-than-hours", type=click.FloatRange(0), default=72, show_default=True)
def sweep(older_than_hours: float) -> None:
    """Fail the runs that were left idle."""
    swept = changing().runs.sweep(older_than_hours=older_than_hours)
    show({"swept_count": len(swept), "swept": swept}, _table(swept))


@command(run, "list")
def list_() -> None:
    """List every agent's runs, oldest first."""
    runs = reading().runs.all()
    show(runs, _table(runs))


def _show(changed: "Run") -> None:
    show(changed, _table([changed]))


def _table(runs: "list[Run]") -> str:
    return table([(each.id[:8], each.status, each.agent_id, each.goal) for each in runs], "No runs.")
