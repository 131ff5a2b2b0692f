"""Where an answer comes from."""

import os
import sqlite3
from datetime import UTC, datetime

from msgspec import Struct

from watchbill.grade.adapters.decoding import epoch
from watchbill.grade.index.database import connect
from watchbill.grade.index.filters import SESSIONS, where
from watchbill.grade.index.queries import find
from watchbill.grade.records import Filters
from watchbill.grade.repos import repo_key

CHOSEN = "pk, id, harness, node, repo, model"
"""The columns of `sessions` that make a `Chosen`."""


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


class Selection(Struct, frozen=True):
    """Some sessions, as a condition on `sessions`. There may be very many, so the database goes through them."""

    condition: str
    values: dict[str, object]

    @classmethod
    def of(cls, database: sqlite3.Connection, filters: Filters, session_id: str | None = None) -> "Selection":
        condition, values = where(filters, SESSIONS)
        named = "" if session_id is None else f" and pk = {find(database, session_id)}"
        return cls(f"listed and {condition}{named}", values)

    def where(self, condition: str) -> "Selection":
        return Selection(f"{self.condition} and {condition}", self.values)

    def count(self, database: sqlite3.Connection) -> int:
        return int(database.execute(f"select count(*) from sessions where {self.condition}", self.values).fetchone()[0])

    def latest(self, database: sqlite3.Connection, most: int = -1) -> list[Chosen]:
        """The one that was active last first."""
        query = f"select {CHOSEN} from sessions where {self.condition} order by ended_at desc, id limit {most:d}"
        return [Chosen(*row) for row in database.execute(query, self.values)]


def here(filters: Filters) -> Filters:
    """For what only makes sense of one repo: the current one, unless another is named or it has no sessions."""
    if filters.get("repo"):
        return filters
    with connect() as database:
        known = Selection.of(database, {"repo": "."}).count(database)
    return filters | {"repo": repo_key(os.getcwd())} if known else filters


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
