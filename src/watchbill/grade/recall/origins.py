"""Where an answer comes from."""

import os
import sqlite3
from datetime import UTC, datetime

from msgspec import Struct

from watchbill.grade.adapters.decoding import epoch
from watchbill.grade.index.filters import SESSIONS, where
from watchbill.grade.index.queries import find, sessions
from watchbill.grade.records import Filters
from watchbill.grade.repos import repo_key


class Origin(Struct, frozen=True):
    """A line of a transcript. As in `Session`, the path is the real one: redact it before it leaves the machine."""

    session_id: str
    harness: str
    repo: str
    path: str
    line: int
    time: datetime | None


class Chosen(Struct, frozen=True):
    """A session to look into."""

    pk: int
    id: str
    harness: str
    node: str
    repo: str
    model: str | None

    def origin(self, path: str, line: int, time: float) -> Origin:
        return Origin(self.id, self.harness, self.repo, path, line, moment(time))


def choose(database: sqlite3.Connection, filters: Filters, session_id: str | None = None) -> list[Chosen]:
    """The sessions that pass the filters, the one that was active last first."""
    condition, values = where(filters, SESSIONS)
    if session_id is not None:
        condition += f" and pk = {find(database, session_id)}"
    rows = database.execute(
        f"select pk, id, harness, node, repo, model from sessions where listed and {condition}"
        " order by ended_at desc, id",
        values,
    )
    return [Chosen(*row) for row in rows]


def here(filters: Filters) -> Filters:
    """For what only makes sense of one repo: the current one, unless another is named or it has no sessions."""
    if filters.get("repo") or not sessions(limit=1, repo="."):
        return filters
    return filters | {"repo": repo_key(os.getcwd())}


def moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(known, UTC) if (known := epoch(seconds)) else None


def in_period(origin: Origin, filters: Filters) -> bool:
    """A session that reaches into the period may have lines outside it. A line without a time is kept."""
    since, until, time = filters.get("since"), filters.get("until"), origin.time
    return not time or not (
        (since and time.timestamp() < since.timestamp()) or (until and time.timestamp() >= until.timestamp())
    )


def age(origin: Origin) -> tuple[float, int]:
    """A key that sorts the newest first."""
    return -origin.time.timestamp() if origin.time else 0.0, -origin.line
