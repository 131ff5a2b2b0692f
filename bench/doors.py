"""The ways in, each as a function from one line of `sweep_calls.yaml` to the text of its answer."""

import json
import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2

from bench.harness import BIN

Door = Callable[[str], str]


class RefusedError(Exception):
    """A call failed, so its time says nothing."""


def command(repo: Path, line: str, stdin: str = "a secret value") -> str:
    """Audits end with the status 1 when they have findings, so it is the message that tells a failure."""
    words = [BIN / "watchbill", *shlex.split(line)]
    done = subprocess.run(words, cwd=repo, input=stdin, capture_output=True, text=True, timeout=120)
    if done.returncode and "error" in done.stderr.lower():
        raise RefusedError(done.stderr.splitlines()[0])
    return done.stdout


def hook(repo: Path, session: dict[str, str], line: str) -> str:
    name, fields = line.split(" ", 1)
    event = session | json.loads(fields) | {"hook_event_name": name, "cwd": str(repo)}
    return command(repo, "hook claude-code", json.dumps(event))


def request(http: httpx2.Client, line: str) -> str:
    """A method, a URL, and a body of JSON or a form."""
    method, url, body = [*line.split(" ", 2), ""][:3]
    kind = "application/json" if body.startswith("{") else "application/x-www-form-urlencoded"
    response = http.request(method, url, content=body, headers={"Content-Type": kind})
    if response.is_error:
        raise RefusedError(f"status {response.status_code}: {response.text}")
    return response.text


@contextmanager
def mcp(repo: Path) -> Iterator[Door]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "watchbill", "mcp"], cwd=repo, **pipes) as server:

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method: str, **params: object) -> str:
            send(id=1, method=method, params=params)
            reply = json.loads(text := server.stdout.readline())
            if "error" in reply or reply["result"].get("isError"):
                raise RefusedError(text)
            return text

        def call(line: str) -> str:
            name, arguments = line.split(" ", 1)
            return ask("tools/call", name=name, arguments=json.loads(arguments))

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "bench", "version": "1"})
        send(method="notifications/initialized")
        yield call
