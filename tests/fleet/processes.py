"""Real fleets, in processes of their own."""

import os
import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

import openai
import psutil

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Fleet:
    process: psutil.Popen
    base_url: str

    def client(self, key="any"):
        return openai.OpenAI(base_url=self.base_url, api_key=key, max_retries=0)

    def engines(self):
        return [child for child in self.process.children() if not has_ended(child)]


@contextmanager
def serving(**settings):
    environment = os.environ | {f"WATCHBILL_{name}": str(value) for name, value in settings.items()}
    command = ["watchbill", "fleet", "serve", "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield Fleet(process, re.search(r"http\S+", process.stdout.readline())[0])
        finally:
            if process.poll() is None:
                process.terminate()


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
