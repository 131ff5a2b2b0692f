"""Embedding stored passages in the background. They can be found by their words meanwhile."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass

from watchbill.agents.retrieval.background import Background
from watchbill.agents.retrieval.encoder import Encoder
from watchbill.agents.retrieval.store import Space, Store

_BATCH = 32


@dataclass
class _Job:
    pending: set[int]
    task: asyncio.Task[None]
    started: float


class Backlog:
    """One job for each scope, so that a large folder does not hold up the tools."""

    def __init__(self, store: Store, encoder: Encoder, background: Background) -> None:
        self._store = store
        self._encoder = encoder
        self._background = background
        self._jobs: dict[str, _Job] = {}

    def add(self, scope: str, document_ids: Iterable[int]) -> None:
        if scope not in self._jobs:
            self._jobs[scope] = _Job(set(), self._background.start(self._work(scope)), time.monotonic())
        self._jobs[scope].pending.update(document_ids)

    async def wait(self, scope: str, seconds: float) -> None:
        """The time counts from the job's start, so a long job delays only the first searches."""
        if job := self._jobs.get(scope):
            await asyncio.wait([job.task], timeout=max(0, job.started + seconds - time.monotonic()))

    async def _work(self, scope: str) -> None:
        pending = self._jobs[scope].pending
        try:
            while pending and (space := self._encoder.space):
                await self._embed([pending.pop() for _ in range(min(_BATCH, len(pending)))], space)
        finally:
            del self._jobs[scope]

    async def _embed(self, document_ids: list[int], space: Space) -> None:
        texts = await self._store.unembedded(document_ids, space)
        passage_ids = [*texts]
        for start in range(0, len(passage_ids), _BATCH):
            batch = passage_ids[start : start + _BATCH]
            vectors = await self._encoder.embed([texts[passage_id] for passage_id in batch])
            if not vectors or vectors[0].space != space:
                return
            literals = {passage_id: vector.literal for passage_id, vector in zip(batch, vectors, strict=True)}
            await self._store.put_vectors(document_ids, space, literals)
        if not texts:
            await self._store.put_vectors(document_ids, space, {})
