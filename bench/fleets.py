"""What the `gateway` and `tokens` rows share: servers in processes of their own, and a light client."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from bench.harness import BIN

KEY = "sk-bench-0123456789abcdef"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def server(*command: str | Path, health: str) -> Iterator[int]:
    """Runs the command with `--port`, and gives that port once `health` answers."""
    port = free_port()
    with subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        try:
            while not _answers(port, health):
                if run.poll() is not None:
                    raise RuntimeError(f"{command[0]} ended with status {run.returncode}")
                time.sleep(0.1)
            yield port
        finally:
            run.terminate()


def fleet(*words: str) -> AbstractContextManager[int]:
    return server(BIN / "watchbill", "fleet", *words, health="/healthz")


def chat(connection: HTTPConnection, request: dict[str, object]) -> float:
    """The seconds until the whole answer has come."""
    body, headers = json.dumps(request), {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
    start = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body.encode(), headers)
    response = connection.getresponse()
    answer = response.read()
    seconds = time.perf_counter() - start
    if response.status != 200 or b'"error"' in answer:
        raise RuntimeError(answer.decode())
    return seconds


def _answers(port: int, path: str) -> bool:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False
