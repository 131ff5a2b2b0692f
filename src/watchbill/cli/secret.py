"""`watchbill secret`."""

import sys
from urllib.parse import quote

import click

from watchbill.agents import Client
from watchbill.base.errors import UsageError
from watchbill.cli.output import json_option, print_json, print_result
from watchbill.cli.table import print_table

_SECRETS = "/api/v1/admin/secret-values/"


@click.group()
def secret() -> None:
    """Keep secrets in the running server's store, for the tools of the tasks and steps that name them."""


@secret.command("set")
@click.argument("name")
@click.option("--description", help="What it is for.")
@json_option
def set_secret(name: str, description: str | None, as_json: bool) -> None:
    """Store or replace the secret NAME. Its value is read from stdin, so that no shell history holds it."""
    client = Client.find()
    fields = {"name": name, "value": _value()} | ({} if description is None else {"description": description})
    stored = client.save(_SECRETS, name, fields)
    print_result(stored, as_json, lambda _: f"Stored {name}.")


@secret.command("list")
@json_option
def list_secrets(as_json: bool) -> None:
    """List the names. No command or route gives a value back."""
    secrets = Client.find().call("GET", _SECRETS)
    if as_json:
        print_json(secrets)
    else:
        print_table(
            secrets, ["name", "description"], empty="There are no secrets. Add one with `watchbill secret set`."
        )


@secret.command()
@click.argument("name")
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete the secret NAME."""
    Client.find().call("DELETE", _SECRETS + quote(name))
    print_result({"deleted": name}, as_json, lambda _: f"Deleted {name}.")


def _value() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Value", hide_input=True, err=True))
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError:
        raise UsageError("The value is not UTF-8 text.", "Store it as base64.") from None
