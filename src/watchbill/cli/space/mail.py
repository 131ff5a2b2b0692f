"""Notifications and mentions: what is sent to one agent, and stays until it is acknowledged."""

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
    call = Caller()
    reply = call("notifications", wait=wait or None)
    if not follow:
        show(reply, table(map(_notification_row, reply["notifications"]), "No notifications."))
    last = None
    while follow:
        for each in reply["notifications"]:
            show_streamed(each, table([_notification_row(each)], ""))
            last = each["id"]
        reply = call("notifications", after=last, wait=FOLLOW_S)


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
def inbox(wait: float, unacked_only: bool, limit: int | None) -> None:
    """List the messages that mention you."""
    call = Caller()
    reply = call("inbox", passport=call.passport_id, wait=wait or None, unacked_only=unacked_only or None, limit=limit)
    rows = [
        (
            each["id"][:8],
            each.get("ack_result", "new"),
            each["sender_passport_id"],
            each.get("space_name"),
            each["content"],
        )
        for each in reply["mentions"]
    ]
    show(reply, table(rows, "No mentions."))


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


def _notification_row(notification: Any) -> tuple[str, ...]:
    return (
        notification["id"][:8],
        notification["sender_passport_id"],
        "{kind}:{ref}".format_map(notification["pointer"]),
    )
