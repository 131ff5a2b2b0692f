"""What a turn asks of the person at `watchbill chat`: approvals, and commands on this machine."""

import json
import sys
import termios
import time
from typing import Any

import click

from watchbill.agents import Client
from watchbill.base.errors import WatchbillError
from watchbill.base.text import argument_lines, shorten
from watchbill.cli.output import warn

_MOST_CHARS = 100_000
_SECONDS_TO_REPLY = 2


def answer_approval(client: Client, request: dict[str, Any]) -> None:
    approval_id = request["approval_id"]
    warn(f"{request['tool']} needs approval. {request['reason']}\n{argument_lines(json.loads(request['arguments']))}")
    if not sys.stdin.isatty():
        warn(f"Waiting for `watchbill approvals approve {approval_id[:8]}`, or `deny`.")
        return
    try:
        client.decide(approval_id, approved=_agrees("Approve?"))
    except WatchbillError as error:
        warn(str(error))


def answer_tool_request(client: Client, request: dict[str, Any]) -> None:
    result = _shell_exec(request["arguments"], deadline=time.monotonic() + request["timeout"] - _SECONDS_TO_REPLY)
    try:
        client.call("POST", "/chat/tool_result", {"request_id": request["request_id"], "result": json.dumps(result)})
    except WatchbillError as error:
        warn(str(error))


def _shell_exec(arguments: dict[str, Any], deadline: float) -> dict[str, object]:
    import asyncio

    from watchbill.agents import capture

    if not sys.stdin.isatty():
        return {"error": "The command was not run: the user has no terminal on which to agree to it."}
    warn(f"The bot wants to run this on your machine, with no sandbox:\n{argument_lines(arguments)}")
    if not _agrees("Run it?"):
        return {"error": "The user declined to run the command."}
    if (seconds := deadline - time.monotonic()) <= 0:
        warn("It was not run, since the bot no longer waits for it.")
        return {"error": "The command was not run: the user agreed too late."}
    *streams, status = asyncio.run(capture(["bash", "-c", arguments["command"]], seconds))
    stdout, stderr = (shorten(stream.decode(errors="replace"), _MOST_CHARS) for stream in streams)
    stopped = {"error": f"The command was stopped after {seconds:.0f} seconds."} if status is None else {}
    return {"stdout": stdout, "stderr": stderr, "exit_code": status, **stopped}


def _agrees(question: str) -> bool:
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
    click.echo(f"{question} [y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
