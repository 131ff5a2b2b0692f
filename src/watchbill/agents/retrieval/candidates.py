"""The passages of some documents that are nearest to a query, by vector and by words."""

from typing import LiteralString, NamedTuple

from psycopg import sql

from watchbill.agents.database.connection import Connection, Database, Row
from watchbill.agents.retrieval.encoder import Vector
from watchbill.agents.retrieval.store import HNSW_MAX_DIMENSIONS, Survey, scope_lexeme
from watchbill.agents.retrieval.words import split_words

_COMPARE_ALL_UP_TO = 20_000
"""So many vectors are compared one by one, and exactly, in the time that a walk of the graph takes."""

_NEAREST_EXACTLY = """
SELECT passage_id FROM embeddings WHERE document_id IN (SELECT unnest(%(ids)s::bigint[])) AND model = %(model)s
ORDER BY vector <#> %(vector)s::halfvec LIMIT %(limit)s
"""
_NEAREST_BY_GRAPH = sql.SQL("""
SELECT passage_id FROM (
    SELECT passage_id, document_id, vector::halfvec({width}) <#> %(vector)s::halfvec({width}) AS distance
    FROM embeddings WHERE model = %(model)s ORDER BY distance LIMIT 400
) AS near
WHERE document_id IN (SELECT unnest(%(ids)s::bigint[])) ORDER BY distance LIMIT %(limit)s
""")

# BM25, which ts_rank is not: that gives a common word the weight of a rare one. Only 1,000 passages are read for
# each word, so the shortlist is those with the rarest words and those with all of them.
# `IS TRUE` keeps that test a hashed filter on what the word index finds, where it would otherwise become a join.
_BEST_BY_WORDS = """
WITH own AS NOT MATERIALIZED (
    SELECT id, words FROM passages WHERE (document_id IN (SELECT unnest(%(ids)s::bigint[]))) IS TRUE
), terms AS (
    SELECT lexeme, ARRAY(
        SELECT id FROM own WHERE words @@ (quote_literal(lexeme)::tsquery && %(scope)s::tsquery) LIMIT 1000
    ) AS found
    FROM (SELECT lexeme FROM unnest(to_tsvector('english', %(words)s)) ORDER BY positions[1] LIMIT 32) AS query
    OFFSET 0
), weights AS (
    SELECT lexeme, found, ln(1 + (greatest(%(count)s - n, 0) + 0.5) / (n + 0.5))::float AS weight
    FROM terms, cardinality(found) AS n
), shortlist AS (
    (SELECT id FROM weights, unnest(found) AS id GROUP BY id ORDER BY sum(weight) DESC, id LIMIT 200)
    UNION (
        SELECT id FROM own WHERE EXISTS (SELECT FROM weights)
            AND words @@ (SELECT plainto_tsquery('english', %(words)s) && %(scope)s::tsquery) LIMIT 200
    )
)
SELECT id,
       sum(weight * n / (n + 1.2 * (0.25 + 0.75 * length / %(average)s))) / (SELECT sum(weight) FROM weights) AS score,
       sum(weight) / (SELECT sum(weight) FROM weights)
FROM passages,
     unnest(ts_filter(setweight(words, 'A', ARRAY(SELECT lexeme FROM weights)), '{a}')) AS word
     JOIN weights USING (lexeme), cardinality(positions) AS n
WHERE id = ANY(ARRAY(SELECT id FROM shortlist))
GROUP BY id ORDER BY score DESC, id LIMIT %(limit)s
"""
_PASSAGES = """
SELECT id, passages.document_id, heading, text, -(vector <#> %(vector)s::halfvec)
FROM passages LEFT JOIN embeddings ON passage_id = id AND model = %(model)s
WHERE id = ANY(%(found)s::bigint[]) ORDER BY id
"""


class Candidate(NamedTuple):
    document_id: int
    heading: str
    text: str
    similarity: float | None
    words: float = 0
    """Its BM25 score, as a share of the most that the query's words could give."""
    coverage: float = 0
    """The share of the query's words that it holds, rare ones counting for more."""


async def find_candidates(
    database: Database, survey: Survey, words: str, vector: Vector | None, limit: int
) -> list[Candidate]:
    """Up to `limit` passages by each of the two ways."""
    values: dict[str, object] = {
        "ids": survey.ids,
        "scope": scope_lexeme(survey.scope),
        "count": survey.passages,
        "average": max(1.0, survey.length / survey.passages),
        "words": " ".join(split_words(words)),
        "model": vector and str(vector.space),
        "vector": vector and vector.literal,
        "limit": limit,
    }
    async with database.transaction() as connection:
        await connection.execute("SET LOCAL jit = off; SET LOCAL enable_seqscan = off")
        matched = await _rows(connection, _BEST_BY_WORDS, values) if words else []
        near = await _nearest(connection, values, vector, survey.passages, limit) if vector else []
        rows = await _rows(connection, _PASSAGES, values | {"found": [row[0] for row in matched + near]})
    scores = {passage_id: rest for passage_id, *rest in matched}
    return [Candidate(*fields, *scores.get(passage_id, ())) for passage_id, *fields in rows]


async def _nearest(
    connection: Connection, values: dict[str, object], vector: Vector, count: int, limit: int
) -> list[Row]:
    """The graph holds everyone's vectors. If too few of its nearest are these documents', all theirs are compared."""
    if count > _COMPARE_ALL_UP_TO and vector.space.dimensions <= HNSW_MAX_DIMENSIONS:
        await connection.execute("SET LOCAL hnsw.ef_search = 400")
        rows = await _rows(connection, _NEAREST_BY_GRAPH.format(width=vector.space.dimensions), values)
        if len(rows) == limit:
            return rows
    return await _rows(connection, _NEAREST_EXACTLY, values)


async def _rows(connection: Connection, query: LiteralString | sql.Composed, values: dict[str, object]) -> list[Row]:
    """Never prepared: a plan made for any values could use neither a model's own index nor the size of the scope."""
    return await (await connection.execute(query, values, prepare=False)).fetchall()
