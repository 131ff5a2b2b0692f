"""`watchbill prompt`."""

from urllib.parse import urlencode

import click

from watchbill.agents import Client
from watchbill.cli.output import json_option, print_json, print_text
from watchbill.cli.runtime_options import bot_option
from watchbill.cli.table import print_table


@click.command()
@click.argument("message", default="")
@bot_option
@click.option("--channel", help="A channel's id or client id. By default the one that `watchbill chat` uses.")
@json_option
def prompt(message: str, bot_id: str, channel: str | None, as_json: bool) -> None:
    """Show the prompt that MESSAGE would get from the running server, and the tokens that each step adds."""
    query = urlencode({"message": message, "bot_id": bot_id, "channel": channel or f"cli:{bot_id}"})
    preview = Client.find().call("GET", f"/api/v1/admin/context-preview?{query}")
    if as_json:
        print_json(preview)
        return
    print_text(f"[system]\n{preview['system']}\n\n[tools]\n{', '.join(tool['name'] for tool in preview['tools'])}\n")
    for said in preview["messages"]:
        calls = [f"{call['name']}({call['arguments']})" for call in said.get("calls", ())]
        parts = [said.get("context"), said.get("text"), said.get("output"), *calls]
        print_text("\n".join([f"[{said['type']}]", *filter(None, parts), ""]))
    print_table([step for step in preview["steps"] if step["tokens"]], ["step", "tokens"])
    print_text(f"About {preview['tokens']:,} tokens, in a window of {preview['window']:,} on {preview['model']}.")
