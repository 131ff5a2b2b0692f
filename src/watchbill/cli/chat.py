"""`watchbill chat`."""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import click

from watchbill.agents import Client
from watchbill.base.errors import WatchbillError
from watchbill.cli.chat_requests import answer_approval, answer_tool_request
from watchbill.cli.output import json_option, print_json, print_text, warn
from watchbill.cli.runtime_options import bot_option, model_option
from watchbill.cli.turn_progress import TurnProgress, describe

_KEYS = "Ctrl-C stops a reply, /new starts afresh, and /quit or Ctrl-D leaves."
_REQUESTS = {"approval_request": answer_approval, "tool_request": answer_tool_request}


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
    and Ctrl-D leaves. You are asked before a call that needs approval, and before each command on your machine.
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
        actions = response["client_actions"]
        print_json({"session_id": response["session_id"], "response": response["text"], "client_actions": actions})
        return
    if not live:
        print_text(response["text"])
    conversation.obey(response)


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

        warn(f"Talking to {self.bot_id}, in the channel {self.channel}. {_KEYS}")
        with suppress(EOFError):
            while True:
                try:
                    message = input("you> ").strip()
                    if message in ("/quit", "/exit"):
                        return
                    if message == "/help":
                        warn(_KEYS)
                    elif message == "/new":
                        self.reset()
                        warn("The conversation starts afresh.")
                    elif message:
                        self.obey(self.say(message, live=True))
                except WatchbillError as error:
                    warn(f"error: {error}")
                except KeyboardInterrupt:
                    print_text("")
        print_text("")

    def obey(self, response: dict[str, Any]) -> None:
        """Carry out the reply's client actions."""
        for action in response["client_actions"]:
            match action:
                case {"action": "new_session"}:
                    self.reset()
                    warn("The conversation starts afresh.")
                case {"action": "switch_bot", "params": {"bot_id": str(bot_id)}} if bot_id in self._bot_ids():
                    self.bot_id = bot_id
                    warn(f"{bot_id} answers from now on.")
                case {"action": "switch_session", "params": {"session_id": str(session_id)}}:
                    self.client.switch_session(self.channel, self.bot_id, session_id)
                    warn(f"The session is now {session_id}.")
                case {"action": "list_bots"}:
                    print_text("\n".join(self._bot_ids()))
                case {"action": "list_sessions"}:
                    for channel in self.client.call("GET", "/api/v1/channels"):
                        print_text(f"{channel['active_session_id']}  {channel['name']}")
                case {"action": "show_history"}:
                    for said in self.client.call("GET", f"/api/v1/sessions/{response['session_id']}/messages"):
                        print_text(f"{said['role']}> {said['content']}")
                case _:
                    warn(f"This client cannot do what the bot asked: {json.dumps(action)[:200]}")

    def _bot_ids(self) -> list[str]:
        return [bot["id"] for bot in self.client.call("GET", "/bots")]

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
                    if answer := _REQUESTS.get(event["type"]):
                        answer(self.client, event)
                    elif event["type"] == "text_delta" and live:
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
