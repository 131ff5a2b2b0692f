"""Searches that first bring their part of the index up to date."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Self
from weakref import WeakValueDictionary

from watchbill.agents.providers.provider import Provider
from watchbill.agents.retrieval.background import Background
from watchbill.agents.retrieval.backlog import Backlog
from watchbill.agents.retrieval.candidates import find_candidates
from watchbill.agents.retrieval.encoder import Encoder
from watchbill.agents.retrieval.files import Files
from watchbill.agents.retrieval.ranking import rank
from watchbill.agents.retrieval.records import Document, Folder, Hit, Indexed
from watchbill.agents.retrieval.settings import RetrievalSettings
from watchbill.agents.retrieval.sources import Source
from watchbill.agents.retrieval.store import Store, Survey
from watchbill.agents.retrieval.watcher import Watcher
from watchbill.base.text import shorten, storable

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_QUERY_CHARS = 1200
_FEWEST_CANDIDATES = 40
_MOST_FOLDERS = 512
"""Every channel has one. Forgetting one costs only that its files are read again."""


@dataclass
class _Tracked:
    files: Files
    listing: asyncio.Lock = field(default_factory=asyncio.Lock)
    listed: set[int] | None = None
    refreshing: bool = False
    outdated: bool = False


class Retrieval:
    """Nothing is loaded, started or downloaded until a search needs it."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._settings = runtime.settings.section(RetrievalSettings)
        self._background = Background()
        self._store = Store(runtime.database)
        self._encoder = Encoder(self._settings, self._provider)
        self._backlog = Backlog(self._store, self._encoder, self._background)
        self._watcher = Watcher(self._background, self.refresh)
        self._track = lru_cache(_MOST_FOLDERS)(lambda folder: _Tracked(Files(folder)))
        self._storing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._encoder.close()
        self._watcher.close()
        await self._background.stop()

    async def search(
        self,
        documents: Iterable[Document],
        query: str,
        top_k: int = 5,
        threshold: float = 0.3,
        per_document: int | None = None,
    ) -> list[Hit]:
        """The best passages of these Markdown documents, best first.

        A passage is kept if its similarity reaches `threshold`, or if it holds most of the query's words.
        """
        sources = {document.key: Source.of(document) for document in documents}
        return await self._search([*sources.values()], query, top_k, threshold, per_document)

    async def search_folder(self, folder: Folder, query: str, top_k: int = 8, threshold: float = 0.3) -> list[Hit]:
        """`search`, among the folder's files as they are on disk now."""
        return await self._search(await self._list(folder), query, top_k, threshold, None)

    async def reindex(self, folder: Folder) -> Indexed:
        """Store what has changed. Vectors follow in the background, once a search has put the model to use."""
        sources = await self._list(folder)
        if not sources:
            return Indexed(0, 0, 0)
        survey, changed = await self._update(sources)
        return Indexed(len(sources), changed, survey.passages)

    def refresh(self, folder: Folder) -> None:
        """`reindex`, in the background. Any number of calls while it runs add one more pass."""
        tracked = self._track(folder)
        tracked.outdated = True
        if not tracked.refreshing:
            tracked.refreshing = True
            self._background.start(self._refresh(folder, tracked))

    async def _refresh(self, folder: Folder, tracked: _Tracked) -> None:
        try:
            while tracked.outdated:
                tracked.outdated = False
                await self.reindex(folder)
        finally:
            tracked.refreshing = False

    async def _search(
        self, sources: list[Source], query: str, top_k: int, threshold: float, per_document: int | None
    ) -> list[Hit]:
        query = storable(shorten(query.strip(), _QUERY_CHARS))
        if not (sources and query and top_k > 0):
            return []
        vector = await self._encoder.query(query)
        survey, _ = await self._update(sources)
        if not survey.passages:
            return []
        if survey.unembedded:
            await self._backlog.wait(survey.scope, self._settings.embedding_wait)
        words = query if self._settings.hybrid_search_enabled or not vector else ""
        limit = max(_FEWEST_CANDIDATES, 4 * top_k)
        candidates = await find_candidates(self._runtime.database, survey, words, vector, limit)
        by_id = {source.id: source for source in sources}
        hits = []
        for found in rank(candidates, threshold, per_document)[:top_k]:
            source = by_id[found.document_id]
            similarity = round(found.similarity or 0.0, 3)
            hits.append(Hit(storable(source.key), storable(source.title), found.heading, found.text, similarity))
        return hits

    async def _update(self, sources: list[Source]) -> tuple[Survey, int]:
        """What the index holds of one scope's sources once it is current, and how many had changed."""
        scope, stale = sources[0].scope, set()
        survey = await self._store.survey(sources, self._encoder.space)
        if survey.stale:
            async with self._storing.setdefault(scope, asyncio.Lock()):  # Its last holder may have done the work.
                stale = set((await self._store.survey(sources, None)).stale)
                await self._store.put([source for source in sources if source.id in stale])
            survey = await self._store.survey(sources, self._encoder.space)
        if survey.unembedded:
            self._backlog.add(scope, survey.unembedded)
        return survey, len(stale)

    async def _list(self, folder: Folder) -> list[Source]:
        """The folder's files. Those that have gone since the last time leave the index."""
        tracked = self._track(folder)
        async with tracked.listing:
            sources = await asyncio.to_thread(tracked.files.listing)
            listed = {source.id for source in sources}
            if tracked.listed is None or tracked.listed - listed:
                others = await self._store.others_in(tracked.files.scope, sources)
                if others and (gone := await asyncio.to_thread(tracked.files.gone, others)):
                    await self._store.drop(gone)
            tracked.listed = listed
        if folder.watch:
            self._watcher.watch(folder, tracked.files.directories)
        return sources

    async def _provider(self) -> Provider:
        return self._runtime.providers.choose(self._settings.embedding_provider_id, self._settings.embedding_model)
