"""CPU of the server and PostgreSQL for a streamed one-tool turn over HTTP, after 20 turns of history.

Every side has a database on the same embedded PostgreSQL, the same scripted model and the same tool. A sample is the
mean over turns 19 to 23 of four new conversations. Child processes, such as our background grading, count.
"""

import asyncio
import json
import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import httpx2
import psutil
import psycopg
from psycopg.conninfo import conninfo_to_dict

from bench.harness import BIN, Comparison, alternate, python_peer
from watchbill.agents.database.embedded import embedded_postgres
from watchbill.base.home import home
from watchbill.base.http_server import listen
from watchbill.testing import Answer, Asked, ScriptedModel, call

AGNO = "agno[os,postgres,openai]==3.1.10"
LANGGRAPH = ["langgraph==1.3.6", "langgraph-checkpoint-postgres==3.3.1", "langchain==1.7.1", "langchain-openai==1.8.11"]
SERVING = ["fastapi", "uvicorn[standard]", "psycopg[binary,pool]", "greenlet"]
PEERS = Path(__file__).with_name("peers")

HISTORY, MEASURED, CONVERSATIONS, ROUNDS = 18, 5, 4, 5
NOTE = "High water is at noon."
WORDS = ["berth", "tide", "harbour", "the", "is", "at", "north", "pier", "wind", "light", "and", "of", "keel", "chart"]
KEY = "benchmark"


@dataclass
class Side:
    process: subprocess.Popen[bytes]
    http: httpx2.Client
    request: Callable[[str, str], dict]
    text_in: Callable[[dict], str]

    def turn(self, conversation: str, message: str) -> str:
        with self.http.stream("POST", **self.request(conversation, message)) as response:
            lines = [line for line in response.iter_lines() if line.startswith("data: ")]
        return "".join(self.text_in(json.loads(line[6:])) for line in lines)


def measure(scratch: Path) -> Iterator[Comparison]:
    workspace = home() / "workspaces/default"
    workspace.mkdir(parents=True)
    (workspace / "note.txt").write_text(NOTE)
    with ExitStack() as stack:
        database = stack.enter_context(_postgres())
        model = stack.enter_context(ScriptedModel(otherwise=_answer))
        sides = _start(stack, database, f"{model.url}/v1", workspace)
        postmaster = psutil.Process(int((home() / "postgres/data/postmaster.pid").read_text().split()[0]))
        samplers = {name: lambda side=side: _sample(side, model, postmaster) for name, side in sides.items()}
        yield Comparison("CPU for a streamed one-tool turn", "ms", alternate(samplers, ROUNDS), target=0.5)


def _prose(seed: str, words: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def _answer(asked: Asked) -> Answer:
    if asked.messages[-1].role != "tool":
        return call("file", operation="read", path="note.txt")
    return Answer(_prose(asked.messages[-3].text.split()[-1], 100))


def _sample(side: Side, model: ScriptedModel, postmaster: psutil.Process) -> float:
    conversations = [str(uuid4()) for _ in range(CONVERSATIONS)]

    def play(numbers: range) -> None:
        for number in numbers:
            for conversation in conversations:
                tag = uuid4().hex
                assert side.turn(conversation, f"{_prose(tag, 20)} {tag}") == _prose(tag, 100), "the reply is wrong"
                seen = model.asked[-1].messages
                assert (len(seen), NOTE in seen[-1].text) == (number * 4 + 3, True), "the model lacked some history"
                model.asked.clear()

    roots = [psutil.Process(side.process.pid), postmaster]
    play(range(HISTORY))
    before = _cpu_seconds(roots)
    play(range(HISTORY, HISTORY + MEASURED))
    return (_cpu_seconds(roots) - before) * 1000 / (MEASURED * CONVERSATIONS)


def _cpu_seconds(roots: list[psutil.Process]) -> float:
    time.sleep(0.1)  # What a server does after its last byte counts too.
    total = 0.0
    for process in [member for root in roots for member in (root, *root.children(recursive=True))]:
        with suppress(OSError, psutil.Error):
            ended = process.cpu_times()
            # Linux's clock of a whole process counts nanoseconds, where /proc counts hundredths of a second.
            total += time.clock_gettime((~process.pid << 3) | 2) + ended.children_user + ended.children_system
    return total


@contextmanager
def _postgres() -> Iterator[Callable[[str], str]]:
    """Gives a function that creates a database and returns its URL."""
    with asyncio.Runner() as runner:
        held = AsyncExitStack()
        conninfo = runner.run(held.enter_async_context(embedded_postgres()))

        def create(name: str) -> str:
            with psycopg.connect(conninfo, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"postgresql://watchbill@/{name}?host={quote(conninfo_to_dict(conninfo)['host'], safe='')}"

        try:
            yield create
        finally:
            runner.run(held.aclose())


def _start(stack: ExitStack, database: Callable[[str], str], model_url: str, workspace: Path) -> dict[str, Side]:
    def serve(
        command: Callable[[str], list[object]], **variables: str
    ) -> tuple[subprocess.Popen[bytes], httpx2.Client]:
        with listen("127.0.0.1", 0) as free:
            port = str(free.getsockname()[1])
        process = subprocess.Popen(list(map(str, command(port))), env=os.environ | variables, stdout=subprocess.DEVNULL)
        stack.enter_context(process)
        stack.callback(process.terminate)
        headers = {"Authorization": f"Bearer {KEY}"}
        http = stack.enter_context(httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120))
        while process.poll() is None:
            with suppress(httpx2.TransportError):
                http.get("/health").raise_for_status()
                return process, http
            time.sleep(0.1)
        raise RuntimeError(f"{process.args} did not start")

    def peer(name: str, *packages: str) -> tuple[subprocess.Popen[bytes], httpx2.Client]:
        python = python_peer(*packages, *SERVING) / "python"
        return serve(lambda port: [python, PEERS / f"{name}_server.py", port, database(name), model_url, workspace])

    ours = {"WATCHBILL_DATABASE_URL": database("ours"), "WATCHBILL_API_KEY": KEY, "LITELLM_BASE_URL": model_url}
    return {
        "watchbill": Side(
            *serve(lambda port: [BIN / "watchbill", "up", "--port", port], **ours),
            lambda conversation, text: {"url": "/chat/stream", "json": {"message": text, "client_id": conversation}},
            lambda event: event["delta"] if event["type"] == "text_delta" else "",
        ),
        "Agno AgentOS 3.1.10": Side(
            *peer("agno", AGNO),
            lambda conversation, text: {
                "url": "/agents/bench/runs",
                "data": {"message": text, "session_id": conversation, "stream": "true"},
            },
            lambda event: (event.get("content") or "") if event["event"] == "RunContent" else "",
        ),
        "LangGraph 1.3.6": Side(
            *peer("langgraph", *LANGGRAPH),
            lambda conversation, text: {"url": "/chat", "json": {"message": text, "thread": conversation}},
            lambda event: event["delta"],
        ),
    }
