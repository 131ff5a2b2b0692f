"""Keeping the index's tables in step with their sources."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from psycopg import sql

from watchbill.agents.database.connection import Connection, Database
from watchbill.agents.retrieval.sources import Passage, Source, fingerprint, labelled
from watchbill.base.text import storable

HNSW_MAX_DIMENSIONS = 4000
_PASSAGES_A_WRITE = 500

_SURVEY = """
SELECT array_agg(id) FILTER (WHERE stored.digest IS DISTINCT FROM given.digest),
       array_agg(id) FILTER (WHERE embedded_by IS DISTINCT FROM %(model)s AND %(model)s::text IS NOT NULL),
       coalesce(sum(passages), 0), coalesce(sum(length), 0)
FROM unnest(%(ids)s::bigint[], %(digests)s::bigint[]) AS given (id, digest) LEFT JOIN documents AS stored USING (id)
"""
_OTHERS = "SELECT id, key FROM documents WHERE scope = %(scope)s AND id NOT IN (SELECT unnest(%(ids)s::bigint[]))"
_PUT_DOCUMENTS = """
INSERT INTO documents (id, scope, key, digest, passages, length)
SELECT * FROM unnest(%b::bigint[], %b::text[], %b::text[], %b::bigint[], %b::int[], %b::int[])
ON CONFLICT (id) DO UPDATE
SET digest = excluded.digest, passages = excluded.passages, length = excluded.length, embedded_by = NULL
"""
_DROP_PASSAGES = """
DELETE FROM passages WHERE document_id = ANY(%s::bigint[]) AND id NOT IN (SELECT unnest(%s::bigint[]))
"""
_PUT_PASSAGES = """
INSERT INTO passages (id, document_id, length, words, title, heading, text)
SELECT id, document_id, length, to_tsvector('english', words) || %s::tsvector, title, heading, text
FROM unnest(%b::bigint[], %b::bigint[], %b::int[], %b::text[], %b::text[], %b::text[], %b::text[])
    AS given (id, document_id, length, words, title, heading, text)
ON CONFLICT (id) DO NOTHING
"""
_UNEMBEDDED = """
SELECT id, title, heading, text FROM passages
WHERE document_id = ANY(%(ids)s::bigint[])
  AND (SELECT model FROM embeddings WHERE passage_id = id) IS DISTINCT FROM %(model)s
"""
_PUT_VECTORS = """
INSERT INTO embeddings (passage_id, document_id, model, vector)
SELECT id, document_id, %(model)s, vector::halfvec
FROM unnest(%(passages)b::bigint[], %(vectors)b::text[]) AS given (id, vector) JOIN passages USING (id)
ON CONFLICT (passage_id) DO UPDATE SET model = excluded.model, vector = excluded.vector
WHERE embeddings.model <> excluded.model
"""
_MARK_EMBEDDED = f"""
UPDATE documents
SET embedded_by = CASE WHEN NOT EXISTS ({_UNEMBEDDED} AND document_id = documents.id) THEN %(model)s END
WHERE id = ANY(%(ids)s::bigint[])
"""
_CREATE_HNSW = sql.SQL(
    "CREATE INDEX IF NOT EXISTS {} ON embeddings USING hnsw ((vector::halfvec({})) halfvec_ip_ops) WHERE model = {}"
)


@dataclass(frozen=True)
class Space:
    """A model at one width. Only vectors of one space can be compared."""

    model: str
    dimensions: int

    def __str__(self) -> str:
        return f"{self.model}@{self.dimensions}"


@dataclass(frozen=True)
class Survey:
    """What the index holds of some sources."""

    scope: str
    ids: str
    stale: list[int]
    unembedded: list[int]
    passages: int
    length: int


def scope_lexeme(scope: str) -> str:
    """A word that no text has, given to all of a scope's passages so that the word index can pass over the rest."""
    return f"@{fingerprint(scope):x}"


def _bigints(numbers: Sequence[int]) -> str:
    """An array literal. For thousands of numbers it is several times cheaper than psycopg's adapter."""
    return f"{{{','.join(map(str, numbers))}}}"


class Store:
    """The sources of one call are all of one scope."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._writer = asyncio.Lock()
        self._indexed: set[Space] = set()

    async def survey(self, sources: Sequence[Source], space: Space | None) -> Survey:
        ids = _bigints([source.id for source in sources])
        values = {"ids": ids, "digests": _bigints([source.digest for source in sources]), "model": space and str(space)}
        [(stale, unembedded, passages, length)] = await self._database.rows(_SURVEY, values)
        return Survey(sources[0].scope, ids, stale or [], unembedded or [], passages, length)

    async def put(self, sources: Sequence[Source]) -> None:
        """Store these sources' passages, and drop those that they no longer have."""
        batches = _batches(sources)
        while batch := await asyncio.to_thread(next, batches, None):
            documents, passages = batch
            kept = _bigints([passage.id for passage in passages])
            async with self._writing() as connection:
                await connection.execute(_PUT_DOCUMENTS, _columns(documents))
                await connection.execute(_DROP_PASSAGES, [[row[0] for row in documents], kept], prepare=False)
                if passages:
                    await connection.execute(_PUT_PASSAGES, [scope_lexeme(sources[0].scope), *_columns(passages)])

    async def others_in(self, scope: str, sources: Sequence[Source]) -> dict[int, str]:
        """The keys of the scope's documents that are not among these, by id."""
        values = {"scope": storable(scope), "ids": _bigints([source.id for source in sources])}
        return dict(await self._database.rows(_OTHERS, values))

    async def drop(self, ids: Sequence[int]) -> None:
        async with self._writing() as connection:
            await connection.execute("DELETE FROM documents WHERE id = ANY(%s::bigint[])", [_bigints(ids)])

    async def unembedded(self, ids: Sequence[int], space: Space) -> dict[int, str]:
        """The texts of these documents' passages that have no vector in this space, by passage."""
        rows = await self._database.rows(_UNEMBEDDED, {"ids": _bigints(ids), "model": str(space)})
        return {passage_id: labelled(*parts) for passage_id, *parts in rows}

    async def put_vectors(self, ids: Sequence[int], space: Space, vectors: dict[int, str]) -> None:
        """Store vectors of these documents' passages, and note which documents now have all of theirs."""
        values = {"ids": _bigints(ids), "model": str(space), "passages": [*vectors], "vectors": [*vectors.values()]}
        async with self._writing() as connection:
            if space not in self._indexed and space.dimensions <= HNSW_MAX_DIMENSIONS:
                name = sql.Identifier(f"embeddings_{abs(fingerprint(str(space))):x}")
                await connection.execute(_CREATE_HNSW.format(name, space.dimensions, str(space)))
            if vectors:
                await connection.execute(_PUT_VECTORS, values, prepare=False)
            await connection.execute(_MARK_EMBEDDED, values, prepare=False)
        self._indexed.add(space)

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[Connection]:
        """Writers take turns, across processes, so none can deadlock or mix two versions. Searches never wait."""
        async with self._writer, self._database.transaction() as connection:
            await connection.execute(
                "SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL synchronous_commit = off;"
                "SELECT pg_advisory_xact_lock(hashtext('watchbill'), hashtext('retrieval'))"
            )
            yield connection


_DocumentRow = tuple[int, str, str, int, int, int]


def _batches(sources: Sequence[Source]) -> Iterator[tuple[list[_DocumentRow], list[Passage]]]:
    documents: list[_DocumentRow] = []
    passages: list[Passage] = []
    for source in sources:
        digest, own = source.passages()
        length = sum(passage.length for passage in own)
        documents.append((source.id, storable(source.scope), storable(source.key), digest, len(own), length))
        passages += own
        if len(passages) >= _PASSAGES_A_WRITE or source is sources[-1]:
            yield documents, passages
            documents, passages = [], []


def _columns(rows: Sequence[tuple[object, ...]]) -> list[list[object]]:
    return [list(column) for column in zip(*rows, strict=True)]
