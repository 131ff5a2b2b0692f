"""Turning text into vectors with the chosen model, and doing without while that model fails."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec

from watchbill.agents.providers.model import PromptTooLongError
from watchbill.agents.providers.provider import Provider
from watchbill.agents.retrieval.settings import RetrievalSettings
from watchbill.agents.retrieval.store import Space
from watchbill.base.errors import WatchbillError
from watchbill.base.text import one_line

log = logging.getLogger(__name__)

_REST_SECONDS = 120
"""How long a model that failed is left alone, so that not every search waits for it to fail again."""
_REMEMBERED_QUERIES = 64
_SHORTEST_CUT = 100


@dataclass(frozen=True)
class Vector:
    space: Space
    literal: str
    """Of unit length, as pgvector reads it."""


class Encoder:
    def __init__(self, settings: RetrievalSettings, provider: Callable[[], Awaitable[Provider]]) -> None:
        self._settings = settings
        self._provider = provider
        self._space: Space | None = None
        self._failed_at: float | None = None
        self._queries: dict[str, Vector] = {}
        self._closed = False

    @property
    def space(self) -> Space | None:
        """Known once the model has answered, and for as long as it works."""
        return self._space if self._failed_at is None else None

    def close(self) -> None:
        """Stop a download, which would otherwise keep the process from ending."""
        self._closed = True

    async def query(self, text: str) -> Vector | None:
        """The query's vector, if it can be had in time. One turn asks for the same one several times."""
        if self.space and (vector := self._queries.get(text)) and vector.space == self.space:
            return vector
        try:
            async with asyncio.timeout(self._settings.embedding_wait):
                vectors = await self.embed([text])
        except TimeoutError:
            self._fail("The embedding model is slow to load or to answer. EMBEDDING_WAIT sets how long to wait.")
            return None
        if len(self._queries) >= _REMEMBERED_QUERIES:
            del self._queries[next(iter(self._queries))]
        if vectors:
            self._queries[text] = vectors[0]
        return vectors[0] if vectors else None

    async def embed(self, texts: list[str]) -> list[Vector] | None:
        kind = self._settings.embedding_model.partition("/")[0].lower()
        if kind == "none" or (self._failed_at and time.monotonic() - self._failed_at < _REST_SECONDS):
            return None
        try:
            vectors = await (asyncio.to_thread(self._locally, texts) if kind == "local" else self._remotely(texts))
        except (WatchbillError, OSError) as error:
            self._fail(one_line(str(error)))
            return None
        self._space, self._failed_at = vectors[0].space, None
        return vectors

    def _fail(self, reason: str) -> None:
        if self._failed_at is None:
            log.warning("Search goes on by words alone, until embedding works again. %s", reason)
        self._failed_at = time.monotonic()

    def _locally(self, texts: list[str]) -> list[Vector]:
        from watchbill.base.embedder import MODEL_ID, load_embedder

        return _vectors(f"local/{MODEL_ID}", load_embedder(self._check_open).embed(texts).vectors.tolist())

    def _check_open(self, downloaded: int) -> None:
        if self._closed:
            raise InterruptedError

    async def _remotely(self, texts: list[str]) -> list[Vector]:
        provider, model = await self._provider(), self._settings.embedding_model
        if provider.sdk_name != "openai":
            raise WatchbillError(
                f"The provider {provider.id} has no embeddings.", "Set EMBEDDING_PROVIDER_ID, or unset EMBEDDING_MODEL."
            )
        width = self._settings.embedding_dimensions
        body = {"model": model, "input": texts, "encoding_format": "float"}
        client = await provider.client()
        try:
            with provider.errors_explained():
                answer = await client.post("/embeddings", body=body, cast_to=object, options={"max_retries": 2})
                items = sorted(answer["data"], key=lambda item: item.get("index") or 0)
                # Cut here, not by the `dimensions` parameter, which most models and servers refuse.
                rows = [item["embedding"][:width] for item, _ in zip(items, texts, strict=True)]
                return _vectors(f"{provider.id}/{model}", rows)
        except PromptTooLongError:  # One long passage must not cost all the others their vectors.
            if (half := max(map(len, texts)) // 2) < _SHORTEST_CUT:
                raise
            return await self._remotely([text[:half] for text in texts])


def _vectors(model: str, rows: list[list[float]]) -> list[Vector]:
    space = Space(model, len(rows[0]))
    vectors = []
    for row in rows:
        norm = math.hypot(*row)
        if len(row) != space.dimensions or len(row) > 16_000 or not 0 < norm < math.inf:
            raise ValueError("these are not usable vectors")
        vectors.append(Vector(space, msgspec.json.encode([value / norm for value in row]).decode()))
    return vectors
