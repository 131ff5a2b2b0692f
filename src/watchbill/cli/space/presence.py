"""Sessions, and who is online."""

from typing import Any

import click

from watchbill.cli.dialect import show, table
from watchbill.cli.space.group import Caller, command, space, store

_working_on = click.option("--working-on", help="What you are at.")
_space_id = click.option("--space-id", metavar="SPACE")


@command(space)
@_working_on
@_space_id
def register(**options: Any) -> None:
    """Begin a session, which shows you as online."""
    call = Caller(changing=True)
    reply = call("register", **options)
    store().remember_session(call.passport_id, reply["session"]["id"], reply["session"].get("space_id"))
    show(reply, f"Registered session {reply['session']['id']}.")


@command(space)
@_working_on
@click.option("--session-id", help="[default: the one that you registered last]")
def heartbeat(session_id: str | None, working_on: str | None) -> None:
    """Keep a session online."""
    call = Caller(changing=True)
    reply = call("heartbeat", session_id=session_id or store().last_session(call.passport_id), working_on=working_on)
    show(reply, f"Seen at {reply['session']['last_seen_at']}.")


@command(space)
@_space_id
@click.option("--filter-passport", "passport_id", metavar="NAME")
@click.option(
    "--ttl", "ttl_ms", type=click.IntRange(0), metavar="MS", help="How long one stays online [default: 60 s]."
)
def presence(**filters: Any) -> None:
    """List who is about, and at what."""
    reply = Caller()("presence", **filters)
    rows = [
        (
            each["passport_id"],
            "online" if each["online"] else "offline",
            each["last_seen_at"],
            each.get("working_on", ""),
        )
        for each in reply["presence"]
    ]
    show(reply, table(rows, "Nobody has registered."))
