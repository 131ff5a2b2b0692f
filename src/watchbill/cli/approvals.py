"""`watchbill approvals`."""

from typing import Any

import click

from watchbill.agents import Client
from watchbill.base.errors import NotFoundError
from watchbill.base.text import argument_lines
from watchbill.cli.output import json_option, print_result


@click.group(invoke_without_command=True)
@click.option("--all", "decided_too", is_flag=True, help="Also show those that were decided or expired.")
@json_option
@click.pass_context
def approvals(context: click.Context, decided_too: bool, as_json: bool) -> None:
    """List the tool calls that wait for approval."""
    if context.invoked_subcommand:
        return
    found = Client.find().approvals("" if decided_too else "pending")
    print_result(found, as_json, lambda _: "\n\n".join(map(_described, found)) or "Nothing waits for approval.")


@approvals.command()
@click.argument("approval_id", metavar="ID")
@click.option("--always", is_flag=True, help="Also add a rule that lets this bot use this tool unasked.")
@json_option
def approve(approval_id: str, always: bool, as_json: bool) -> None:
    """Let a call run. The start of its ID is enough."""
    _decide(approval_id, as_json, approved=True, always=always)


@approvals.command()
@click.argument("approval_id", metavar="ID")
@json_option
def deny(approval_id: str, as_json: bool) -> None:
    """Refuse a call. The bot is told, and goes on."""
    _decide(approval_id, as_json, approved=False)


def _decide(start: str, as_json: bool, *, approved: bool, always: bool = False) -> None:
    client, start = Client.find(), start.strip().lower()
    ids = {found["id"] for status in ("pending", "") for found in client.approvals(status)}
    matches = [whole for whole in ids if start and whole.startswith(start)]
    if len(matches) != 1:
        count = "More than one" if matches else "No"
        raise NotFoundError(f"{count} approval's id begins with {start!r}.", "`watchbill approvals` lists them.")
    decision = client.decide(matches[0], approved=approved, always=always)
    print_result(decision, as_json, lambda _: f"{decision['status'].capitalize()}.")


def _described(approval: dict[str, Any]) -> str:
    heading = f"{approval['id'][:8]}  {approval['status']}  {approval['bot_id']} calls {approval['tool_name']}"
    return f"{heading}\n{approval['reason']}\n{argument_lines(approval['arguments'])}".rstrip()
