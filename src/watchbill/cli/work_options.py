"""What `watchbill task` and `watchbill workflow` share."""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

import click

from watchbill.agents import Client
from watchbill.base.errors import NotFoundError
from watchbill.cli.output import print_result
from watchbill.cli.table import table_text

Json = dict[str, Any]

channel_option = click.option("--channel", help="The channel that gets the results: its id, client id or name.")
wait_option = click.option("--wait", is_flag=True, help="Wait for the end, and exit 1 unless it went well.")
limit_option = click.option("--limit", type=click.IntRange(1, 1000), default=30, show_default=True)


def admin(method: str, path: str, body: object = None, **query: object) -> Any:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return Client.find().call(method, f"/api/v1/admin{path}{'?' * bool(given)}{given}", body)


def awaited(path: str, record: Json, busy: Collection[str]) -> Json:
    while record["status"] in busy:
        record = admin("GET", f"{path}/{record['id']}", wait=30)
    return record


def channel_id(name: str | None) -> str | None:
    if name is None:
        return None
    try:
        return str(UUID(name))
    except ValueError:
        channels = Client.find().call("GET", "/api/v1/channels?limit=1000")
    for key in ("client_id", "name"):
        if found := next((channel for channel in channels if channel[key] == name), None):
            return str(found["id"])
    raise NotFoundError(f"There is no channel {name!r}.", "`watchbill list channels` shows them.")


def print_records(
    records: list[Json], as_json: bool, columns: list[str], derived: Callable[[Json], Json], empty: str
) -> None:
    """`derived` gives a record's columns that are not among its keys."""
    print_result(records, as_json, lambda rows: table_text((row | derived(row) for row in rows), columns, empty))


def local_time(text: str | None) -> str | None:
    return text and f"{datetime.fromisoformat(text).astimezone():%Y-%m-%d %H:%M:%S}"
