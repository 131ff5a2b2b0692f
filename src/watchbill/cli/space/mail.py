"""Notifications and mentions: what is sent to one agent, and stays until it is acknowledged."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from watchbill.cli.dialect import follow_option, required, show, show_streamed, table, wait_option
from watchbill.cli.space.group import FOLLOW_S, Caller, command, space


@command(space)
@click.option("--to", "recipient_passport_id", required=True, metavar="NAME")
@click.option("--pointer", required=True, metavar="KIND:REF", help="What to look at, such as task:1a2b3c4d.")
@click.option("--ttl", "ttl_ms", type=int, metavar="MS", help="Let it lapse if it is unread for this long.")
def notify(pointer: str, **arguments: Any) -> None:
    """Point an agent to something."""
    kind, _, ref = pointer.partition(":")
    if not (kind and ref):
        raise click.UsageError("--pointer is KIND:REF, such as task:1a2b3c4d.")
    reply = Caller(changing=True)("notify", pointer={"kind": kind, "ref": ref}, **arguments)
    show(reply, f"Notified {reply['notification']['recipient_passport_id']} ({reply['notification']['id'][:8]}).")


@command(space)
@wait_option("With none, block until one comes.")
@follow_option
def notifications(wait: float, follow: bool) -> None:
    """List your notifications that are not acknowledged."""
    _list(partial(Caller(), "notifications"), "notifications", _notification_row, wait, follow)


@command(space)
@click.argument("id", required=False)
@click.option("--id", "named", help="The id, if not given as an argument.")
def ack(id: str | None, named: str | None) -> None:
    """Acknowledge a notification."""
    reply = Caller(changing=True)("ack", id=required("ID", named, id))
    show(reply, f"Acknowledged {reply['notification']['id'][:8]}.")


@command(space)
@click.option("--unacked-only", is_flag=True)
@click.option("--limit", type=int, help="[default: 50]")
@wait_option("Block until one is not acknowledged.")
@follow_option
def inbox(wait: float, follow: bool, unacked_only: bool, limit: int | None) -> None:
    """List the messages that mention you."""
    call = Caller()
    ask = partial(call, "inbox", passport=call.passport_id, unacked_only=unacked_only or None, limit=limit)
    _list(ask, "mentions", _mention_row, wait, follow)


@command(space, "inbox-ack")
@click.argument("id")
@click.option("--result", type=click.Choice(["done", "deferred", "ignored"]), default="done", show_default=True)
@click.option("--note")
@click.option("--deferred-until", metavar="TIME")
def inbox_ack(**arguments: Any) -> None:
    """Acknowledge a mention."""
    call = Caller(changing=True)
    reply = call("inbox_ack", passport=call.passport_id, **arguments)
    show(reply, f"Marked {reply['mention']['id'][:8]} as {reply['mention']['ack_result']}.")


def _list(ask: Callable[..., Any], noun: str, row: Callable[[Any], tuple[str, ...]], wait: float, follow: bool) -> None:
    if not follow:
        reply = ask(wait=wait or None)
        show(reply, table(map(row, reply[noun]), f"No {noun}."))
    last = None
    while follow:
        for each in ask(after=last, wait=FOLLOW_S)[noun]:
            show_streamed(each, table([row(each)], ""))
            last = each["id"]


def _mention_row(mention: Any) -> tuple[str, ...]:
    state, space_name = mention.get("ack_result", "new"), mention.get("space_name", "")
    return mention["id"][:8], state, mention["sender_passport_id"], space_name, mention["content"]


def _notification_row(notification: Any) -> tuple[str, ...]:
    return (
        notification["id"][:8],
        notification["sender_passport_id"],
        "{kind}:{ref}".format_map(notification["pointer"]),
    )
