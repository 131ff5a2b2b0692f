"""`watchbill workflow`."""

import getpass
import shlex
import textwrap
from urllib.parse import quote
from uuid import UUID

import click

from watchbill.base.errors import ConflictError, NotFoundError, UsageError
from watchbill.base.text import did_you_mean
from watchbill.cli.output import json_option, print_json, print_text
from watchbill.cli.table import print_table
from watchbill.cli.work_options import (
    Json,
    admin,
    awaited,
    channel_id,
    channel_option,
    limit_option,
    local_time,
    wait_option,
)

_RUNS = "/workflow-runs"
_STATUSES = ["running", "awaiting_approval", "complete", "failed", "cancelled"]

_run_id = click.argument("run_id", type=click.UUID, metavar="RUN")


@click.group()
def workflow() -> None:
    """Run the running server's workflows, and approve their steps."""


@workflow.command("list")
@json_option
def list_workflows(as_json: bool) -> None:
    """List the workflows."""
    workflows = admin("GET", "/workflows")
    if as_json:
        print_json(workflows)
    else:
        rows = [row | {"params": [*row["params"]], "steps": len(row["steps"])} for row in workflows]
        print_table(rows, ["id", "params", "steps", "description"])


@workflow.command()
@click.argument("workflow_id", metavar="WORKFLOW")
@click.argument("params", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--bot", "bot_id", help="The bot of the steps that name none.")
@channel_option
@click.option("--session-mode", type=click.Choice(["isolated", "shared"]))
@wait_option
@json_option
def run(
    workflow_id: str, params: tuple[str, ...], channel: str | None, wait: bool, as_json: bool, **fields: str | None
) -> None:
    """Start a run. --wait also returns at an approval gate."""
    path = f"/workflows/{quote(workflow_id)}"
    declared, given = [*admin("GET", path)["params"]], {}
    for name, sign, value in (param.partition("=") for param in params):
        if not sign or name not in declared:
            hint = did_you_mean(name, declared) if sign else "Write NAME=VALUE."
            raise UsageError(
                f"{name!r} sets no parameter of {workflow_id}.", hint or f"It has: {', '.join(declared) or 'none'}."
            )
        given[name] = value
    _show(admin("POST", f"{path}/run", {"params": given, "channel_id": channel_id(channel), **fields}), as_json, wait)


@workflow.command()
@click.argument("workflow_id", metavar="[WORKFLOW]", required=False)
@click.option("--status", type=click.Choice(_STATUSES))
@limit_option
@json_option
def runs(as_json: bool, **query: object) -> None:
    """List the newest runs."""
    found = admin("GET", _RUNS, **query)
    if as_json:
        print_json(found)
    else:
        rows = [row | {"workflow": row["workflow_id"], "started": local_time(row["created_at"])} for row in found]
        print_table(rows, ["id", "workflow", "status", "started", "error"])


@workflow.command()
@_run_id
@wait_option
@json_option
def show(run_id: UUID, wait: bool, as_json: bool) -> None:
    """Show a run, step by step."""
    _show(admin("GET", f"{_RUNS}/{run_id}"), as_json, wait)


@workflow.command()
@_run_id
@json_option
def cancel(run_id: UUID, as_json: bool) -> None:
    """Stop a run, and its running step."""
    _show(admin("POST", f"{_RUNS}/{run_id}/cancel"), as_json, wait=False)


def _step_command(action: str, summary: str) -> None:
    @workflow.command(action, help=summary)
    @_run_id
    @click.argument("step", required=False)
    @wait_option
    @json_option
    def command(run_id: UUID, step: str | None, wait: bool, as_json: bool) -> None:
        index = _index(admin("GET", f"{_RUNS}/{run_id}"), step, action)
        body = {"decided_by": getpass.getuser()}
        _show(admin("POST", f"{_RUNS}/{run_id}/steps/{index}/{action}", body), as_json, wait)


_step_command("approve", "Let the step that waits for approval run.")
_step_command("skip", "Pass over the step that waits for approval.")
_step_command("retry", "Run a failed run's step again, by default the first that failed, and go on from there.")


def _index(record: Json, step: str | None, action: str) -> int:
    ids = [state["id"] for state in record["step_states"]]
    if step in ids:
        return ids.index(step)
    if step:
        raise NotFoundError(f"The run has no step {step!r}.", f"Its steps: {', '.join(ids)}.")
    if action != "retry":
        return int(record["current_step_index"])
    for index, state in enumerate(record["step_states"]):
        if state["status"] == "failed":
            return index
    raise ConflictError("No step of the run has failed.")


def _show(record: Json, as_json: bool, wait: bool) -> None:
    if wait:
        record = awaited(_RUNS, record, ["running"])
    if as_json:
        print_json(record)
    else:
        print_text(f"Run {record['id']} of {record['workflow_id']}: {record['status'].replace('_', ' ')}.")
        for state in record["step_states"]:
            print_text(f"  {state['id']}: {state['status']}")
            for text in filter(None, [state["result"], state["error"]]):
                print_text(textwrap.indent(text, "    "))
        if work := record["awaiting"]:
            print_text(f"The next step would do this:\n{textwrap.indent(work, '    ')}")
            gate = shlex.join([record["id"], record["step_states"][record["current_step_index"]]["id"]])
            print_text(f"`watchbill workflow approve {gate}` lets it; `skip` passes over it.")
        elif record["error"] and not any(state["error"] for state in record["step_states"]):
            print_text(record["error"])
    if wait and record["status"] in ("failed", "cancelled"):
        click.get_current_context().exit(1)
