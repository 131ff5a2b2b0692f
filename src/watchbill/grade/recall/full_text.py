"""Searching what was said, run, printed and written."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Unpack

from msgspec import Struct

from watchbill.base.errors import UsageError
from watchbill.grade.prose import STOP_WORDS, clip
from watchbill.grade.recall.origins import CHOSEN, Chosen, Origin, Selection, in_period
from watchbill.grade.recall.passages import Kind
from watchbill.grade.recall.text_index import connect_with_text, matching, phrase, readable, update_text
from watchbill.grade.records import Filters
from watchbill.grade.scanner.update import Progress

_MAX_TERMS = 40
_PER_SESSION = 3
_SNIPPET = "select snippet(words, 0, '', '', '…', 36) from words where words match ? and rowid = ?"
_BEST_FIRST = "bm25(words) * case kind when 'prompt' then 1.6 when 'reply' then 1.5 else 1 end, time desc limit 2000"
"""What people and agents say of a thing tells more than the code and output in which it occurs."""


class Hit(Struct):
    kind: Kind
    excerpt: str
    all_words: bool
    """False when no passage has every word of the query, and this one has some."""
    origin: Origin


def search(
    query: str,
    *,
    limit: int = 10,
    kind: Kind | None = None,
    session_id: str | None = None,
    progress: Progress | None = None,
    **filters: Unpack[Filters],
) -> list[Hit]:
    """The passages that best match these words and "quoted phrases". Endings and case do not matter.

    The first search over a session reads its transcript; `progress` is told the bytes done and the bytes in all.
    """
    terms = _terms(query)
    with connect_with_text() as database:
        selection = Selection.of(database, filters, session_id)
        update_text(database, selection, progress)
        wanted = f"coalesce(kind = :kind, true) order by {_BEST_FIRST}"
        ranking = matching(selection, f"{CHOSEN}, words.rowid, kind, path, line, time", wanted)
        for joint in " AND ", " OR ":
            values = selection.values | {"query": joint.join(terms), "kind": kind}
            hits = (
                Hit(found, excerpt, joint == " AND ", origin)
                for found, excerpt, origin in _matches(database, ranking, values, filters)
            )
            if best := list(islice(hits, limit)):
                return best
    return []


def _terms(query: str) -> list[str]:
    """A word with punctuation in it, such as a path, is the phrase of its parts. One that ends in `*` is a start."""
    words = [quoted or word for quoted, word in re.findall(r'["“`]([^"”`]+)["”`]|(\S+)', query)]
    words = [word for word in words if re.search(r"[^\W_]", word)]
    if not words or len(words) > _MAX_TERMS:
        raise UsageError(f"A search takes 1 to {_MAX_TERMS} words, and this has {len(words)}.")
    telling = [word for word in words if word.lower().strip("?.,") not in STOP_WORDS]
    return [phrase(word) + "*" * word.endswith("*") for word in telling or words]


def _matches(
    database: sqlite3.Connection, ranking: str, values: dict[str, object], filters: Filters
) -> Iterator[tuple[Kind, str, Origin]]:
    """Each wording once. One session's further matches wait until the others have had their turn."""
    ranked, counts, seen = [], Counter[int](), set()
    for pk, *match in database.execute(ranking, values):
        ranked.append((counts[pk] // _PER_SESSION, pk, match))
        counts[pk] += 1
    for _, pk, (*session, rowid, kind, path, line, time) in sorted(ranked, key=lambda match: match[0]):
        if in_period(origin := Chosen(pk, *session).origin(path, line, time), filters):
            (snippet,) = database.execute(_SNIPPET, [values["query"], rowid]).fetchone()
            if (excerpt := clip(readable(snippet), 400)) not in seen:
                seen.add(excerpt)
                yield kind, excerpt, origin
