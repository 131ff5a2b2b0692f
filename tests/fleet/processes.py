"""Real fleets, in processes of their own."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import httpx2
import openai
import psutil

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDER = "all-MiniLM-L6-v2"


@dataclass
class Fleet:
    process: psutil.Popen
    environment: dict
    base_url: str
    socket: str | None = None
    peer_address: str | None = None

    @property
    def home(self):
        return Path(self.environment["WATCHBILL_HOME"])

    def adopt(self, monkeypatch):
        """Make this process, and the commands that it runs, part of this node."""
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)

    def get(self, path):
        return self._http().get(path).raise_for_status().json()

    def post(self, path, **body):
        return self._http().post(path, json=body)

    def _http(self):
        """Through the Unix socket, if it has one."""
        transport = httpx2.HTTPTransport(uds=self.socket, verify=False)
        return httpx2.Client(base_url=self.base_url.removesuffix("/v1"), transport=transport, timeout=60)

    def client(self, key="any"):
        return openai.OpenAI(base_url=self.base_url, api_key=key, max_retries=0)

    def engines(self):
        return [child for child in self.process.children() if not has_ended(child)]


@contextmanager
def serving(*words, **settings):
    environment = os.environ | {f"WATCHBILL_{name}": str(value) for name, value in settings.items()}
    command = ["watchbill", "fleet", *(words or ["serve"]), "--port", "0", "--json"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield Fleet(process, environment, **json.loads("".join(takewhile(_is_field, process.stdout)) + "}"))
        finally:
            if process.poll() is None:
                process.terminate()


def _is_field(line):
    return line != "}\n"


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition):
    """The deadline only ends a test that would hang."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
