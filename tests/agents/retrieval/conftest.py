from contextlib import asynccontextmanager

import psycopg
import pytest

from bench.embedding_server import EmbeddingServer
from watchbill.agents import Runtime, Settings


@pytest.fixture
def embeddings(monkeypatch):
    """The provider whose model `EMBEDDING_MODEL` names."""
    with EmbeddingServer() as server:
        monkeypatch.setenv("LITELLM_BASE_URL", server.url)
        monkeypatch.setenv("WATCHBILL_EMBEDDING_MODEL", "sum")
        yield server


@pytest.fixture
def opened(database, monkeypatch):
    """Opens a runtime's retrieval, with these settings."""

    @asynccontextmanager
    async def opened(**settings):
        with monkeypatch.context() as patch:
            for name, value in settings.items():
                patch.setenv(f"WATCHBILL_{name.upper()}", str(value))
            loaded = Settings.load()
        async with Runtime.open(loaded) as runtime:
            yield runtime.retrieval

    return opened


@pytest.fixture
async def retrieval(opened, embeddings):
    async with opened() as retrieval:
        yield retrieval


@pytest.fixture
def stored(database):
    """The first column of a query on the index's tables."""

    def stored(query):
        with psycopg.connect(database, options="-c search_path=watchbill,public") as connection:
            return [row[0] for row in connection.execute(query)]

    return stored


@pytest.fixture
def write():
    def write(root, files):
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    return write
