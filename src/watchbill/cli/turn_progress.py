"""A turn's events as lines on a terminal, for `run` and `chat`."""

import json
import shutil
import sys
from contextlib import ExitStack, suppress
from typing import Any, Self

import click

from watchbill.base.text import one_line, printable
from watchbill.cli.output import progress_bar

CLEAR_LINE = "\x1b[K"
"""click leaves it out off a terminal."""


class TurnProgress:
    """Call it with each event. Off a terminal it shows nothing.

    With `previews`, a passing line shows the end of what the model is writing, since a slow one may take minutes.
    """

    def __init__(self, *, previews: bool = False) -> None:
        self._previews = previews and sys.stderr.isatty()
        self._writing = ""
        self._bars = ExitStack()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.close()
        self._preview("")

    def __call__(self, event: dict[str, Any]) -> None:
        if not sys.stderr.isatty():
            return
        if event["type"] == "model_pull" and event["total"]:
            self._bar = self._bar or self._bars.enter_context(progress_bar())
            self._bar(event["message"], event["done"], event["total"])
            return
        self._bars.close()
        self._bar = None
        if event["type"] in ("text_delta", "thinking"):
            self._writing = (self._writing + event["delta"])[-1000:]
            self._preview(self._writing)
        elif line := one_line(printable(describe(event)[:1000]), 160):
            self._preview("")
            click.secho(line, dim=True, err=True)
        if event["type"] in ("context_budget", "tool_result", "sent_back"):
            self._writing = ""
            self._preview("Waiting for the model…")

    def _preview(self, text: str) -> None:
        """The cursor stays at the line's start. Half the width leaves room for letters that take two columns."""
        if self._previews:
            end = one_line(printable(text))[-(shutil.get_terminal_size().columns // 2) :]
            click.secho(f"{CLEAR_LINE}{end}\r", dim=True, err=True, nl=False)


def describe(event: dict[str, Any]) -> str:
    match event:
        case {"type": "tool_start", "tool": tool, "args": arguments}:
            return f"> {tool} {_gist(arguments)}"
        case {"type": "tool_result", "error": error}:
            return f"! {error}"
        case {"type": "approval_resolved", "tool": tool, "verdict": verdict}:
            return f"{tool}: {verdict}."
        case {"type": "check_start", "command": command}:
            return f"Checking: {command}"
        case {"type": "check_result", "exit_code": status}:
            return "The check was stopped." if status is None else f"The check exited with {status}."
        case {"type": "sent_back", "text": text}:
            return f"Sent back. {text.splitlines()[0]}"
        case {"type": "llm_retry", "message": reason}:
            return f"Trying again. {reason}"
        case {"type": "queued"}:
            return "Waiting for an earlier turn of this channel."
        case {"type": "warning" | "model_pull" | "model_choice", "message": message}:
            return str(message)
    return ""


def _gist(arguments: str) -> str:
    with suppress(ValueError, AttributeError):
        given = json.loads(arguments)
        return " ".join(str(given[key]) for key in ("operation", "path", "command") if given.get(key)) or arguments
    return arguments
