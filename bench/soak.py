"""An hour's mixed load on one `up` (`MINUTES` changes it). Memory, descriptors and latency must stay level.

Clients play rounds at a steady pace, so every period has the same work, on a store that grows. The first period warms
the caches, and the last is compared with the second.
"""

import json
import os
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median, quantiles
from uuid import uuid4

import httpx2
import psutil

from bench.corpus import ClaudeCode
from bench.harness import Comparison
from bench.stage import Server, postmaster, watchbill_up
from bench.turn import prose
from watchbill.base.files import write_atomic
from watchbill.base.home import default_config, home
from watchbill.testing import Answer, Asked, ScriptedModel, call

MINUTES, PERIODS, CLIENTS, ROUND_SECONDS = float(os.environ.get("MINUTES", 60)), 6, 3, 10
LEVEL = {"server MiB": 1.1, "descriptors": 1.1, "threads": 1.1, "CPU ms a round": 1.25, "median ms": 1.25}
_PAGES = ["/overview", "/sessions", "/automation", "/models", "/api/v1/channels", "/api/v1/admin/usage/summary"]
_ANSWERS = {
    "read": call("file", operation="read", path="note.txt"),
    "shell": call("exec_command", command="wc note.txt"),
    "search": call("search_workspace", query="high water"),
    "slowly": Answer(prose("slowly", 300), seconds=0.5),
    "refuse": Answer("The request is malformed.", status=400),
}
_CONFIG = {
    "bots/default.yaml": "local_tools: [file, exec_command, search_workspace]\nsystem_prompt: Edition {edition}.",
    "workflows/look.yaml": "steps: [{{prompt: read}}, {{prompt: talk}}]",
}


class Client:
    """Each of its public methods is one kind of work, and checks its answer."""

    def __init__(self, http: httpx2.Client, scratch: Path) -> None:
        self._http, self._name = http, str(uuid4())
        self._transcript = ClaudeCode(scratch, random.Random(self._name))

    def long_conversation(self) -> None:
        assert self._last_event("read", self._name) == "response"

    def new_conversation(self) -> None:
        assert self._last_event("talk") == "response"

    def sandboxed_command(self) -> None:
        assert self._last_event("shell") == "response"

    def search_by_meaning(self) -> None:
        assert self._last_event("search") == "response"

    def provider_error(self) -> None:
        assert self._last_event("refuse") == "error"

    def hanging_up(self) -> None:
        with self._http.stream("POST", "/chat/stream", json={"message": "slowly", "client_id": str(uuid4())}) as stream:
            stream.raise_for_status()

    def openai_client(self) -> None:
        self._post("/v1/chat/completions", model="default", messages=[{"role": "user", "content": f"talk {uuid4()}"}])

    def task(self) -> None:
        self._await(f"/api/v1/admin/tasks/{self._post('/api/v1/admin/tasks', prompt='read')['id']}")

    def workflow(self) -> None:
        self._await(f"/api/v1/admin/workflow-runs/{self._post('/api/v1/admin/workflows/look/run')['id']}")

    def pages(self) -> None:
        for page in _PAGES:
            self._http.get(page).raise_for_status()

    def bad_requests(self) -> None:
        assert self._http.post("/chat", content="{").is_client_error
        assert self._http.get(f"/api/v1/admin/tasks/{uuid4()}").is_client_error

    def _edit_files(self) -> None:
        self._transcript.grow()
        write_atomic(home() / f"workspaces/default/{self._name}.md", prose(str(uuid4()), 100).encode())

    def _last_event(self, wish: str, conversation: str = "") -> str:
        body = {"message": f"{wish} {prose(str(uuid4()), 30)}", "client_id": conversation or str(uuid4())}
        events = self._http.post("/chat/stream", json=body, headers={"Accept": "application/x-ndjson"})
        return json.loads(events.raise_for_status().text.splitlines()[-1])["type"]

    def _post(self, path: str, **body: object) -> dict:
        return self._http.post(path, json=body).raise_for_status().json()

    def _await(self, path: str) -> None:
        while (status := self._http.get(path).raise_for_status().json()["status"]) in ("pending", "running"):
            time.sleep(0.02)
        assert status == "complete", self._http.get(path).text


KINDS = [name for name in vars(Client) if not name.startswith("_")]


def measure(scratch: Path) -> Iterator[Comparison | str]:
    write_atomic(home() / "workspaces/default/note.txt", b"High water is at noon.")
    _write_config()
    periods = []
    with ScriptedModel(otherwise=_answer) as model, watchbill_up(model.url) as server:
        clients = [Client(server.http, scratch) for _ in range(CLIENTS)]
        for number in range(1, PERIODS + 1):
            periods.append(figures := _period(server, clients, model))
            yield f"period {number}: " + ", ".join(f"{name} {median(one):.0f}" for name, one in figures.items())
    for name, bound in LEVEL.items():
        yield Comparison(name, "", {"the last period": periods[-1][name], "the second": periods[1][name]}, bound)


def _period(server: Server, clients: list[Client], model: ScriptedModel) -> dict[str, list[float]]:
    figures: dict[str, list[float]] = defaultdict(list)
    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(round(MINUTES * 60 / PERIODS / ROUND_SECONDS)):
            start, cpu = time.monotonic(), sum(server.process.cpu_times()[:2])
            rounds = list(pool.map(_round, clients))
            _write_config()
            model.asked.clear()
            time.sleep(max(0, start + ROUND_SECONDS - time.monotonic()))
            taken = {
                "server MiB": server.mib,
                "PostgreSQL MiB": _postgres_mib(),
                "descriptors": server.process.num_fds(),
                "threads": server.process.num_threads(),
                "CPU ms a round": 1000 * (sum(server.process.cpu_times()[:2]) - cpu),
                "median ms": median(ms for times in rounds for ms in times.values()),
            }
            for name, value in [*taken.items(), *(item for times in rounds for item in times.items())]:
                figures[name].append(value)
    return figures | {"p95 ms": quantiles([ms for kind in KINDS for ms in figures[kind]], n=20)[-1:]}


def _postgres_mib() -> float:
    """Its processes share their buffers, which count once here, and fill up to a fixed size."""
    total = 0
    for process in [postmaster(), *postmaster().children()]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


def _round(client: Client) -> dict[str, float]:
    times = dict.fromkeys(KINDS, 0.0)
    for kind in random.sample(KINDS, len(KINDS)):
        start = time.perf_counter()
        getattr(client, kind)()
        times[kind] = 1000 * (time.perf_counter() - start)
    client._edit_files()
    return times


def _write_config() -> None:
    for name, text in _CONFIG.items():
        write_atomic(default_config() / name, text.format(edition=uuid4()).encode())


def _answer(asked: Asked) -> Answer:
    wished = [answer for wish, answer in _ANSWERS.items() if wish in asked.messages[-1].text.split()]
    return wished[0] if wished and asked.tools and asked.messages[-1].role != "tool" else Answer(prose("reply", 150))
