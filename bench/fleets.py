"""What the `gateway` and `tokens` rows share: a fleet in a process of its own, and a light client."""

import json
import time
from contextlib import AbstractContextManager
from http.client import HTTPConnection

from bench.harness import BIN
from bench.stage import Server, serving

KEY = "sk-bench-0123456789abcdef"


def fleet() -> AbstractContextManager[Server]:
    return serving(lambda port: [BIN / "watchbill", "fleet", "serve", "--port", port], "/healthz")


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
