"""`watchbill budget`."""

from typing import Any
from urllib.parse import quote

import click

from watchbill.agents import Client
from watchbill.base.errors import UsageError
from watchbill.cli.output import json_option, print_result
from watchbill.cli.table import table_text

_LIMITS = "/api/v1/admin/limits/"
_COLUMNS = ["id", "period", "used", "money", "tokens", "unpriced"]


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def budget(context: click.Context, as_json: bool) -> None:
    """Show how near each of the running server's budgets is to its cap."""
    if context.invoked_subcommand:
        return
    budgets = Client.find().call("GET", f"{_LIMITS}status")
    print_result(budgets, as_json, lambda rows: table_text(map(_row, rows), _COLUMNS))


@budget.command("set")
@click.option("--bot", help="Limit this bot.")
@click.option("--model", help="Limit this model. With neither, the limit is on everything.")
@click.option("--period", type=click.Choice(["run", "daily", "monthly"]), default="daily", show_default=True)
@click.option("--usd", type=click.FloatRange(0, 1e9), help="The most money.")
@click.option("--tokens", type=click.IntRange(0), help="The most tokens.")
@json_option
def set_limit(
    bot: str | None, model: str | None, period: str, usd: float | None, tokens: int | None, as_json: bool
) -> None:
    """Add a limit, or replace the one that this command made for the same scope and period."""
    if (bot and model) or (usd is None and tokens is None):
        raise UsageError("A limit needs --usd, --tokens or both, and at most one of --bot and --model.")
    client = Client.find()
    if bot:
        client.call("GET", f"/api/v1/admin/bots/{quote(bot)}")
    scope = {"scope_type": "bot" if bot else "model" if model else "all", "scope_value": bot or model or ""}
    name = "-".join(filter(None, [*scope.values(), period]))
    limit = client.save(_LIMITS, name, scope | {"period": period, "limit_usd": usd, "limit_tokens": tokens})
    print_result(limit, as_json, lambda _: f"Set the limit {name}.")


@budget.command()
@click.argument("limit_id", metavar="ID")
@json_option
def delete(limit_id: str, as_json: bool) -> None:
    """Delete a limit. `watchbill list limits` gives the ids."""
    Client.find().call("DELETE", _LIMITS + quote(limit_id))
    print_result({"deleted": limit_id}, as_json, lambda _: f"Deleted the limit {limit_id}.")


def _row(status: dict[str, Any]) -> dict[str, object]:
    usd, tokens = status["limit_usd"], status["limit_tokens"]
    return status | {
        "used": f"{status['share']:.0%}",
        "money": f"${status['spent_usd']:.2f}" + ("" if usd is None else f" of ${usd:g}"),
        "tokens": f"{status['spent_tokens']:,}" + ("" if tokens is None else f" of {tokens:,}"),
        "unpriced": f"{status['unpriced_tokens']:,}",
    }
