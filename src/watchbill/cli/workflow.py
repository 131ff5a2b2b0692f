"""`watchbill workflow`."""

import getpass
import shlex
import textwrap
from urllib.parse import quote
from uuid import UUID

import click

from watchbill.base.errors import ConflictError, NotFoundError, UsageError
from watchbill.base.text import did_you_mean
from watchbill.cli import work_options as work
from watchbill.cli.output import json_option, print_result
from watchbill.cli.work_options import Json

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
    work.print_records(
        work.admin("GET", "/workflows"),
        as_json,
        ["id", "params", "steps", "description"],
        lambda row: {"params": [*row["params"]], "steps": len(row["steps"])},
        "There are no workflows. Each is a YAML file in workflows/, in the config folder.",
    )


@workflow.command()
@click.argument("workflow_id", metavar="WORKFLOW")
@click.argument("params", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--bot", "bot_id", help="The bot of the steps that name none.")
@work.channel_option
@click.option("--session-mode", type=click.Choice(["isolated", "shared"]))
@work.wait_option
@json_option
def run(
    workflow_id: str, params: tuple[str, ...], channel: str | None, wait: bool, as_json: bool, **fields: str | None
) -> None:
    """Start a run. --wait also returns at an approval gate."""
    path = f"/workflows/{quote(workflow_id)}"
    declared, given = [*work.admin("GET", path)["params"]], {}
    for name, sign, value in (param.partition("=") for param in params):
        if not sign or name not in declared:
            hint = did_you_mean(name, declared) if sign else "Write NAME=VALUE."
            raise UsageError(
                f"{name!r} sets no parameter of {workflow_id}.", hint or f"It has: {', '.join(declared) or 'none'}."
            )
        given[name] = value
    _show(
        work.admin("POST", f"{path}/run", {"params": given, "channel_id": work.channel_id(channel), **fields}),
        as_json,
        wait,
    )


@workflow.command()
@click.argument("workflow_id", metavar="[WORKFLOW]", required=False)
@click.option("--status", type=click.Choice(_STATUSES))
@work.limit_option
@json_option
def runs(as_json: bool, **query: object) -> None:
    """List the newest runs."""
    work.print_records(
        work.admin("GET", _RUNS, **query),
        as_json,
        ["id", "workflow", "status", "started", "error"],
        lambda row: {"workflow": row["workflow_id"], "started": work.local_time(row["created_at"])},
        "There are no such runs. `watchbill workflow run` starts one.",
    )


@workflow.command()
@_run_id
@work.wait_option
@json_option
def show(run_id: UUID, wait: bool, as_json: bool) -> None:
    """Show a run, step by step."""
    _show(work.admin("GET", f"{_RUNS}/{run_id}"), as_json, wait)


@workflow.command()
@_run_id
@json_option
def cancel(run_id: UUID, as_json: bool) -> None:
    """Stop a run, and its running step."""
    _show(work.admin("POST", f"{_RUNS}/{run_id}/cancel"), as_json, wait=False)


def _step_command(action: str, summary: str) -> None:
    @workflow.command(action, help=summary)
    @_run_id
    @click.argument("step", required=False)
    @work.wait_option
    @json_option
    def command(run_id: UUID, step: str | None, wait: bool, as_json: bool) -> None:
        index = _index(work.admin("GET", f"{_RUNS}/{run_id}"), step, action)
        body = {"decided_by": getpass.getuser()}
        _show(work.admin("POST", f"{_RUNS}/{run_id}/steps/{index}/{action}", body), as_json, wait)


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
        record = work.awaited(_RUNS, record, ["running"])
    print_result(record, as_json, _report)
    if wait and record["status"] in ("failed", "cancelled"):
        click.get_current_context().exit(1)


def _report(record: Json) -> str:
    lines = [f"Run {record['id']} of {record['workflow_id']}: {record['status'].replace('_', ' ')}."]
    for state in record["step_states"]:
        lines.append(f"  {state['id']}: {state['status']}")
        lines += [textwrap.indent(text, "    ") for text in (state["result"], state["error"]) if text]
    if gated := record["awaiting"]:
        gate = shlex.join([record["id"], record["step_states"][record["current_step_index"]]["id"]])
        lines.append(f"The next step would do this:\n{textwrap.indent(gated, '    ')}")
        lines.append(f"`watchbill workflow approve {gate}` lets it; `skip` passes over it.")
    elif record["error"] and not any(state["error"] for state in record["step_states"]):
        lines.append(record["error"])
    return "\n".join(lines)
