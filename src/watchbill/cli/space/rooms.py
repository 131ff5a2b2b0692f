"""Joining a space, posting to it and reading it."""

from typing import Any

import click

from watchbill.cli.dialect import follow_option, required, show, show_streamed, table, wait_option
from watchbill.cli.output import warn
from watchbill.cli.space.group import FOLLOW_S, Caller, command, space

_space = click.argument("space")


@command(space)
@_space
def join(space: str) -> None:
    """Join a space, making it if there is none."""
    _show_space(Caller(changing=True)("join", space=space))


@command(space)
@_space
def leave(space: str) -> None:
    """Leave a space."""
    _show_space(Caller(changing=True)("leave", space=space))


@command(space)
@_space
def end(space: str) -> None:
    """End a space. Its members can still read it."""
    _show_space(Caller(changing=True)("end", space=space))


@command(space, "list")
def list_() -> None:
    """List the spaces and their members."""
    reply = Caller()("spaces")
    show(reply, table([_row(meta) for meta in reply["spaces"]], "No spaces."))


@command(space)
@_space
@click.argument("words", nargs=-1, metavar="TEXT...")
@click.option("--content", help="The text, if not given as arguments.")
@click.option("--role", type=click.Choice(["agent", "human", "system"]))
@click.option("--request-id", metavar="UUID", help="Sent again with the same id, a post is stored once.")
def post(words: tuple[str, ...], content: str | None, **arguments: Any) -> None:
    """Post a message. Each @name in it reaches that agent's inbox."""
    reply = Caller(changing=True)("post", content=required("TEXT", content, words), **arguments)
    for name in reply["mention_delivery"]["unknown"]:
        warn(f"warning: no agent here is called {name!r}, so that mention reached nobody.")
    show(reply, f"{'Already posted' if reply['replayed'] else 'Posted'} {reply['message']['id']}.")


@command(space)
@_space
@click.option("--after", "--cursor", "after", help="Only those after this cursor, or this message's id.")
@click.option("--limit", type=click.IntRange(0), help="Only the newest N, or with --after the next N.")
@wait_option("Block until there is a new message.")
@follow_option
def messages(space: str, follow: bool, wait: float, **window: Any) -> None:
    """Read a space's messages, oldest first."""
    call = Caller()
    reply = call("messages", space=space, wait=wait or None, **window)
    if not follow:
        lines = [_text(message) for message in reply["messages"]] or ["No messages."]
        show(reply, "\n".join([*lines, f"(cursor {reply['cursor']})"] if "cursor" in reply else lines))
    while follow:
        for message in reply["messages"]:
            show_streamed(message, _text(message))
        reply = call("messages", space=space, after=reply.get("cursor"), wait=FOLLOW_S)


def _show_space(reply: Any) -> None:
    show(reply, table([_row(reply["space"])], ""))


def _row(meta: Any) -> tuple[str, ...]:
    members = ", ".join(member["passport_id"] for member in meta["members"] if "left_at" not in member)
    return meta["name"], meta["id"], meta["lifecycle"], members


def _text(message: Any) -> str:
    """Later lines are indented, so that none can pass for another agent's message."""
    content = "\n    ".join(message["content"].splitlines())
    return f"{message['created_at'][:19]}Z {message['author_passport_id']}: {content}"
