import subprocess

import pytest

from tests.fleet.hub import Hub
from tests.fleet.processes import SMALL


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty folder of downloads, in place of the one that tests share."""
    monkeypatch.setenv("WATCHBILL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def hub(cache, monkeypatch):
    """The hub of commands that this test starts. The library reads its address once, so this process keeps its own."""
    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def small_model():
    """A real model, from the real hub the first time."""
    subprocess.run(["watchbill", "fleet", "pull", SMALL], check=True)
    return SMALL
