"""`watchbill task`."""

from pathlib import Path
from typing import Any
from uuid import UUID

import click

from watchbill.base.errors import UsageError
from watchbill.cli import work_options as work
from watchbill.cli.output import json_option, print_result
from watchbill.cli.runtime_options import bot_option, model_option
from watchbill.cli.work_options import Json

_STATUSES = ["pending", "running", "complete", "failed", "cancelled", "active"]

_task_id = click.argument("task_id", type=click.UUID, metavar="ID")


@click.group()
def task() -> None:
    """Have a bot of the running server do something now, later, or again and again."""


@task.command()
@click.argument("prompt")
@bot_option
@work.channel_option
@click.option("--at", "scheduled_at", metavar="TIME", help="+30m, +2h, +1d or 2031-05-04T09:30. By default, now.")
@click.option("--every", "--cron", "recurrence", metavar="RULE", help="1h, 1d, or cron such as '0 9 * * mon-fri'.")
@click.option("--timezone", metavar="ZONE", help="For --at and --every, such as Europe/Lisbon.")
@click.option("--title", help="Its name in lists. By default, the start of the prompt.")
@model_option
@click.option("--timeout", "max_run_seconds", type=float, metavar="SECONDS", help="Fail it after this long.")
@click.option("--max-usd", type=float, help="The most that it, and all that it sets off, may spend.")
@click.option("--max-tokens", type=int, help="The same, in tokens.")
@click.option("--cwd", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The folder to work in.")
@click.option("--verify", metavar="CMD", help="The command that must pass.")
@click.option("--escalate", metavar="MODELS", help="Stronger models to try if it does not, with commas between.")
@click.option("--class", "task_class", help="The class of task that its outcome counts towards.")
@work.wait_option
@json_option
def add(
    channel: str | None,
    model: str,
    max_usd: float | None,
    max_tokens: int | None,
    cwd: Path | None,
    task_class: str | None,
    wait: bool,
    as_json: bool,
    **fields: Any,
) -> None:
    """Add a task. With --every, it is a schedule."""
    if wait and fields["recurrence"]:
        raise UsageError("A schedule has no end to wait for.", "Leave out --wait.")
    renamed = {
        "channel_id": work.channel_id(channel),
        "model_override": model,
        "budget": {"usd": max_usd, "tokens": max_tokens},
        "working_directory": cwd and str(cwd.resolve()),
        "class": task_class,
    }
    _show(work.admin("POST", "/tasks", fields | renamed), as_json, wait=wait)


@task.command("list")
@click.option("--status", type=click.Choice(_STATUSES), help="Schedules are `active`.")
@click.option("--bot", "bot_id")
@click.option("--schedule", "schedule_id", type=click.UUID, metavar="ID", help="Only the runs of this schedule.")
@work.limit_option
@json_option
def list_tasks(as_json: bool, **query: Any) -> None:
    """List the schedules, and then the newest tasks."""
    found = work.admin("GET", "/tasks", **query)
    tasks = found["tasks"] if query["status"] or query["schedule_id"] else found["schedules"] + found["tasks"]
    columns = ["id", "status", "bot", "due", "recurrence", "task"]
    work.print_records(tasks, as_json, columns, _columns, "There are no such tasks. `watchbill task add` adds one.")


def _columns(row: Json) -> Json:
    return {"bot": row["bot_id"], "due": work.local_time(row["scheduled_at"]), "task": row["title"] or row["prompt"]}


@task.command()
@_task_id
@work.wait_option
@json_option
def show(task_id: UUID, wait: bool, as_json: bool) -> None:
    """Show a task, and its result."""
    _show(work.admin("GET", f"/tasks/{task_id}"), as_json, wait=wait)


@task.command()
@_task_id
@json_option
def cancel(task_id: UUID, as_json: bool) -> None:
    """Stop a task or a schedule."""
    _show(work.admin("POST", f"/tasks/{task_id}/cancel"), as_json)


@task.command()
@_task_id
@work.wait_option
@json_option
def retry(task_id: UUID, wait: bool, as_json: bool) -> None:
    """Run a failed or cancelled task again."""
    _show(work.admin("POST", f"/tasks/{task_id}/retry"), as_json, wait=wait)


def _show(record: Json, as_json: bool, *, wait: bool = False) -> None:
    if wait:
        record = work.awaited("/tasks", record, ("pending", "running"))
    print_result(record, as_json, _report)
    if wait and record["status"] != "complete":
        click.get_current_context().exit(1)


def _report(record: Json) -> str:
    due = f", due {work.local_time(record['scheduled_at'])}" if record["status"] in ("pending", "active") else ""
    rule = f", then by {record['recurrence']!r} in {record['timezone']}" if record["status"] == "active" else ""
    undelivered = record["dispatch_error"] and f"Its result was not delivered. {record['dispatch_error']}"
    lines = [f"Task {record['id']}: {record['status']}{due}{rule}.", record["result"], record["error"], undelivered]
    return "\n".join(filter(None, lines))
