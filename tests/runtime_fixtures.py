"""Fixtures for tests that play turns: a real PostgreSQL, a scripted model, and the real `watchbill up`."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from uuid import uuid4

import httpx2
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from watchbill.testing import ScriptedModel

PROVIDER_KEY = "sk-scripted-0123456789"


def eventually(probe, seconds=60):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@pytest.fixture(scope="session")
def _cluster(tmp_path_factory):
    from watchbill.agents.database.embedded import embedded_postgres

    with asyncio.Runner() as runner, pytest.MonkeyPatch.context() as patch:
        patch.setenv("WATCHBILL_HOME", str(tmp_path_factory.mktemp("cluster")))
        stack = AsyncExitStack()
        conninfo = runner.run(stack.enter_async_context(embedded_postgres()))
        patch.undo()
        yield conninfo
        runner.run(stack.aclose())


@pytest.fixture
def database(_cluster, monkeypatch):
    """An empty database on a shared server, named by the setting DATABASE_URL."""
    name = f"test_{uuid4().hex}"
    conninfo = make_conninfo(_cluster, dbname=name)
    monkeypatch.setenv("WATCHBILL_DATABASE_URL", conninfo)
    with psycopg.connect(_cluster, autocommit=True) as connection:
        # Dropping a test's database at its own end could come before its servers have stopped.
        for (earlier,) in connection.execute("SELECT datname FROM pg_database WHERE datname ~ '^test_'").fetchall():
            connection.execute(f"DROP DATABASE {earlier} WITH (FORCE)")
        connection.execute(f"CREATE DATABASE {name}")
    return conninfo


@pytest.fixture
def protocol():
    return "openai"


@pytest.fixture
def model(protocol, monkeypatch):
    """The provider that the environment names. Whatever it had to refuse as malformed fails the test."""
    with ScriptedModel(key=PROVIDER_KEY) as server:
        monkeypatch.setenv(f"{protocol.upper()}_BASE_URL", server.url + ("/v1" if protocol == "openai" else ""))
        monkeypatch.setenv(f"{protocol.upper()}_API_KEY", PROVIDER_KEY)
        monkeypatch.setenv("WATCHBILL_LLM_RETRY_INITIAL_WAIT", "0.01")
        yield server
    assert [refusal for refusal in server.refusals if "tokens" not in refusal] == []


@pytest.fixture
def config(home):
    folder = home / "watchbill" / "config"
    (folder / "bots").mkdir(parents=True)
    return folder


class Server:
    """A running `watchbill up`, and an HTTP client with its key."""

    def __init__(self, log, *args):
        self.log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [Path(sys.executable).with_name("watchbill"), "up", "--port", "0", *map(str, args)],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        line = self.process.stdout.readline()
        assert "http://" in line, log.read_text()
        self.link, self.url = re.search(r"((http://[^/]+)\S+)", line).groups()
        self.key = os.environ.get("WATCHBILL_API_KEY") or Path(os.environ["WATCHBILL_HOME"], "api.key").read_text()
        headers = {"Authorization": f"Bearer {self.key}"}
        self.http = httpx2.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def chat(self, message, **fields):
        response = self.http.post("/chat", json={"message": message, **fields})
        assert response.status_code == 200, response.text
        return response.json()

    def events(self, message, **fields):
        body, accept = {"message": message, **fields}, {"Accept": "application/x-ndjson"}
        with self.http.stream("POST", "/chat/stream", json=body, headers=accept) as response:
            yield from (event for event in map(json.loads, response.iter_lines()) if event["type"] != "context_budget")

    def history(self, session_id):
        messages = self.http.get(f"/api/v1/sessions/{session_id}/messages").json()
        return [(message["role"], message["content"]) for message in messages]

    def stop(self):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=60)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


@pytest.fixture
def up(tmp_path_factory):
    """Starts servers, and stops them after the test."""
    servers = []

    def start(*args):
        servers.append(Server(tmp_path_factory.mktemp("up") / "stderr", *args))
        return servers[-1]

    yield start
    for server in servers:
        if not server.process.stdout.closed:
            server.stop()
