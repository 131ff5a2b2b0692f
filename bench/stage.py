"""What the agent server's rows stand on: PostgreSQL, servers as real processes, and their CPU time."""

import asyncio
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote

import httpx2
import psutil
import psycopg
from psycopg.conninfo import conninfo_to_dict

from bench.harness import BIN
from watchbill.agents.database.embedded import embedded_postgres
from watchbill.base.home import home
from watchbill.base.http_server import listen

KEY = "benchmark"


@dataclass
class Server:
    process: psutil.Process
    http: httpx2.Client

    @property
    def mib(self) -> float:
        """The server's own resident memory, without PostgreSQL's or a passing scan's."""
        return self.process.memory_info().rss / 2**20


@contextmanager
def serving(command: Callable[[str], list[object]], health: str = "/health", **variables: str) -> Iterator[Server]:
    """Run the command that is made for a free port, from when the path `health` answers."""
    with listen("127.0.0.1", 0) as free:
        port = str(free.getsockname()[1])
    arguments, headers = list(map(str, command(port))), {"Authorization": f"Bearer {KEY}"}
    with (
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120) as http,
        subprocess.Popen(arguments, env=os.environ | variables, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            while not _answers(http, health):
                assert process.poll() is None, f"{arguments} did not start"
                time.sleep(0.02)
            yield Server(psutil.Process(process.pid), http)
        finally:
            process.terminate()


@contextmanager
def watchbill_up(model_url: str, **variables: str) -> Iterator[Server]:
    settings = {"WATCHBILL_API_KEY": KEY, "LITELLM_BASE_URL": f"{model_url}/v1"} | variables
    with serving(lambda port: [BIN / "watchbill", "up", "--port", port], **settings) as server:
        yield server


def _answers(http: httpx2.Client, path: str) -> bool:
    with suppress(httpx2.TransportError):
        return http.get(path).is_success
    return False


@contextmanager
def postgres() -> Iterator[Callable[[str], str]]:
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


def postmaster() -> psutil.Process:
    return psutil.Process(int((home() / "postgres/data/postmaster.pid").read_text().split()[0]))


def cpu_seconds(server: Server) -> float:
    """Of the server and the embedded PostgreSQL, with their children."""
    time.sleep(0.1)  # What a server does after its last byte counts too.
    total = 0.0
    for process in [member for root in (server.process, postmaster()) for member in (root, *root.children(True))]:
        with suppress(OSError, psutil.Error):
            ended = process.cpu_times()
            # Linux's clock of a whole process counts nanoseconds, where /proc counts hundredths of a second.
            total += time.clock_gettime((~process.pid << 3) | 2) + ended.children_user + ended.children_system
    return total
