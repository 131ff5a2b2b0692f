"""`Notification`: a pointer to something, sent to one passport and kept until it is acknowledged."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.json import encode

from watchbill.base.errors import NotFoundError
from watchbill.base.text import did_you_mean, storable
from watchbill.coord.passports import file_name
from watchbill.coord.records import (
    HOUR_MS,
    by_prefix,
    checked,
    cut,
    decode,
    epoch_ms,
    expiry,
    new_id,
    now_ms,
    timestamp,
)
from watchbill.coord.space import live
from watchbill.coord.space.log import Log
from watchbill.coord.space.records import NotificationRecord, Pointer
from watchbill.coord.space.store import Acting
from watchbill.coord.waiting import wait_for

DEFAULT_TTL_MS = 365 * 24 * HOUR_MS
"""The record must have an expiry, and an agent that was away for an hour must not lose its news."""
_MINE = "SELECT id, place, record FROM watchbill_notifications_v1 WHERE recipient = ?1"
_PUT = """
    INSERT INTO watchbill_notifications_v1 VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (recipient, id) DO UPDATE SET pending_until = excluded.pending_until, record = excluded.record
"""


class Notification(Acting):
    @property
    def _log(self) -> Log[NotificationRecord]:
        return self.store.notification_log(self.passport_id)

    def send(
        self, to: str, pointer: Pointer | Mapping[str, str], *, ttl_ms: int = DEFAULT_TTL_MS
    ) -> NotificationRecord:
        """A recipient that has no passport and was never seen here is refused: nobody would read it."""
        now, pointer = now_ms(), checked(pointer, Pointer)
        ends = expiry(ttl_ms, now)
        record = NotificationRecord(
            new_id(), self._recipient(to), self.passport_id, timestamp(now), ends, pointer, None
        )
        return self.store.append_notification(record)

    def ack(self, id: str) -> NotificationRecord:
        """By its id, or a unique prefix. Acknowledging twice, or late, is fine."""
        with self._index(create=True) as database:
            record = decode(self._row(database, id)["record"], NotificationRecord)
        if record.acked_at:
            return record
        record.acked_at = timestamp()
        return self.store.append_notification(record)

    def _pending(self, after: str | None) -> list[NotificationRecord]:
        if not (after or (self._log.path.exists() and self._log.path.stat().st_size)):
            return []
        with self._index() as database:
            place = self._row(database, after)["place"] if after else 0
            query = f"{_MINE} AND pending_until > ? AND place > ? ORDER BY place"
            rows = database.execute(query, [self.passport_id, now_ms(), place])
            return [decode(row["record"], NotificationRecord) for row in rows]

    def _row(self, database: sqlite3.Connection, prefix: str) -> dict[str, Any]:
        query = f"{_MINE} AND id BETWEEN ?2 AND ?2 || char(0x10FFFF)"
        rows: list[dict[str, Any]] = database.execute(query, [self.passport_id, storable(prefix)]).fetchall()
        return by_prefix(prefix, ((row["id"], row) for row in rows), "notification")

    @contextmanager
    def _index(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Each notification as its last line has it. Only the lines that are new since the last use are read."""
        with live.using(self.store.live_path, create=create) as database, self._log.reading() as lines:
            start = live.advance(database, f"notifications/{self.passport_id}", lines)
            if not start:
                database.execute("DELETE FROM watchbill_notifications_v1 WHERE recipient = ?", [self.passport_id])
            rows = (
                (self.passport_id, one.id, place, 0 if one.acked_at else epoch_ms(one.expires_at), encode(one))
                for one, place in lines.after(start)
            )
            database.executemany(_PUT, rows)
            yield database

    def list(self, *, after: str | None = None, wait: float = 0) -> list[NotificationRecord]:
        """Mine that are neither acknowledged nor expired, as they came, or only those that came after one.

        With none, block up to `wait` seconds.
        """
        return wait_for(lambda: self._pending(after), [self._log.path], wait)

    def _recipient(self, name: str) -> str:
        known = self.store.known_agents()
        if name in known:
            return known[name]
        file_name(name, "passport")
        by_lower = {other.lower(): other for other in known}
        nearest = did_you_mean(by_lower.get(name.lower(), name), [*known])
        names = f"Known: {cut(', '.join(sorted(set(known.values()))), 200)}. An agent is known from its first command."
        raise NotFoundError(f"No agent here is called {name!r}.", nearest or names)
