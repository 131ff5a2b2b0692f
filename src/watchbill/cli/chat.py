"""`watchbill chat`."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import click

from watchbill.agents import Client
from watchbill.base.errors import WatchbillError
from watchbill.cli.output import json_option, print_json, print_text, warn
from watchbill.cli.runtime_options import bot_option, model_option
from watchbill.cli.turn_progress import TurnProgress, describe


@click.command()
@click.argument("message", required=False)
@bot_option
@model_option
@click.option("--channel", help="The conversation to go on with. By default one for each bot.")
@click.option("--new", is_flag=True, help="Start the conversation afresh.")
@json_option
def chat(message: str | None, bot_id: str, model: str, channel: str | None, new: bool, as_json: bool) -> None:
    """Talk to a bot of the server that `watchbill up` runs.

    With MESSAGE, or with text piped in, print one reply. Otherwise converse: Ctrl-C stops a reply, /new starts afresh,
    and Ctrl-D leaves.
    """
    conversation = _Conversation(Client.find(), channel or f"cli:{bot_id}", bot_id, model)
    if new:
        conversation.reset()
    if message is None and sys.stdin.isatty() and not as_json:
        conversation.converse()
        return
    live = sys.stdout.isatty() and not as_json
    response = conversation.say(sys.stdin.read() if message is None else message, live=live)
    if as_json:
        print_json({"session_id": response["session_id"], "response": response["text"]})
    elif not live:
        print_text(response["text"])


@dataclass
class _Conversation:
    client: Client
    channel: str
    bot_id: str
    model: str

    def reset(self) -> None:
        self.client.reset(self.channel, self.bot_id)

    def converse(self) -> None:
        import readline  # noqa: F401 - gives `input` line editing and history

        with suppress(EOFError):
            while True:
                try:
                    message = input("you> ").strip()
                    if message == "/new":
                        self.reset()
                    elif message:
                        self.say(message, live=True)
                except WatchbillError as error:
                    warn(f"error: {error}")
                except KeyboardInterrupt:
                    print_text("")
        print_text("")

    def say(self, message: str, *, live: bool) -> dict[str, Any]:
        """The turn's `response` event. With `live`, its text is printed as it arrives."""
        mid_line = False
        try:
            with TurnProgress() as progress:
                for event in self.client.chat(message, channel=self.channel, bot_id=self.bot_id, model=self.model):
                    if mid_line and (describe(event) or event["type"] in ("response", "error", "cancelled")):
                        print_text("")
                        mid_line = False
                    progress(event)
                    if event["type"] == "text_delta" and live:
                        print_text(event["delta"], end="")
                        mid_line = True
                    elif event["type"] == "response":
                        return event
                    elif event["type"] in ("error", "cancelled"):
                        raise WatchbillError(event.get("message", "The turn was cancelled."))
        except KeyboardInterrupt:
            self.client.cancel(self.channel)
            raise
        raise WatchbillError("The server stopped before the reply ended.", "It goes on after the next `watchbill up`.")
