"""`watchbill list`."""

import click

from watchbill.agents import Client
from watchbill.cli.output import json_option, print_json
from watchbill.cli.table import print_table

_LISTS = {
    "bots": ("/admin/bots", ["id", "name", "model", "carapaces", "source_type"]),
    "channels": ("/channels", ["id", "name", "bot_id", "updated_at"]),
    "carapaces": ("/admin/carapaces", ["id", "description", "includes", "source_type"]),
    "skills": ("/admin/skills", ["id", "name", "source_type"]),
    "templates": ("/prompt-templates", ["id", "name", "category", "tags"]),
    "integrations": ("/admin/integrations", ["id", "version", "source_type"]),
    "limits": ("/admin/limits/", ["id", "scope_type", "scope_value", "period", "limit_usd", "limit_tokens", "enabled"]),
    "mcp-servers": ("/admin/mcp-servers", ["id", "url", "command", "source_type"]),
    "policies": ("/tool-policies", ["id", "tool_name", "action", "bot_id", "priority", "enabled"]),
    "providers": ("/admin/providers", ["id", "provider_type", "base_url"]),
}
_NO_PROVIDERS = "No provider is stored. `watchbill doctor` shows those that the settings name."


@click.command("list")
@click.argument("kind", type=click.Choice([*_LISTS]), default="bots", metavar="[KIND]")
@json_option
def list(kind: str, as_json: bool) -> None:
    """List what the running server has of one kind.

    KIND is bots (the default), channels, carapaces, skills, templates, integrations, limits, mcp-servers, policies or
    providers.
    """
    path, columns = _LISTS[kind]
    answer = Client.find().call("GET", f"/api/v1{path}")
    rows = answer[kind] if isinstance(answer, dict) else answer
    if as_json:
        print_json(rows)
    else:
        print_table(rows, columns, empty=_NO_PROVIDERS if kind == "providers" else f"There are no {kind}.")
