"""A turn's events as lines on a terminal, for `run` and `chat`."""

import json
import sys
import textwrap
from contextlib import ExitStack, suppress
from typing import Any, Self

import click

from watchbill.base.text import printable
from watchbill.cli.output import progress_bar


class TurnProgress:
    """Call it with each event. Off a terminal it shows nothing."""

    def __init__(self) -> None:
        self._bars = ExitStack()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.close()

    def __call__(self, event: dict[str, Any]) -> None:
        if not sys.stderr.isatty():
            return
        if event["type"] == "model_pull" and event["total"]:
            self._bar = self._bar or self._bars.enter_context(progress_bar())
            self._bar(event["message"], event["done"], event["total"])
            return
        self._bars.close()
        self._bar = None
        if line := describe(event):
            click.secho(textwrap.shorten(printable(line[:1000]), 160, placeholder=" …"), dim=True, err=True)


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
