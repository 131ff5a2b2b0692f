"""`Notification`: a pointer to something, sent to one passport and kept until it is acknowledged."""

from collections.abc import Mapping

from watchbill.base.errors import NotFoundError
from watchbill.base.text import did_you_mean
from watchbill.coord.passports import file_name
from watchbill.coord.records import HOUR_MS, by_prefix, checked, cut, epoch_ms, expiry, new_id, now_ms, timestamp
from watchbill.coord.space.records import NotificationRecord, Pointer
from watchbill.coord.space.store import Acting
from watchbill.coord.waiting import wait_for

DEFAULT_TTL_MS = 365 * 24 * HOUR_MS
"""The record must have an expiry, and an agent that was away for an hour must not lose its news."""


class Notification(Acting):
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
        records = self.store.read_notifications(self.passport_id)
        record = by_prefix(id, ((record.id, record) for record in records), "notification")
        if record.acked_at:
            return record
        record.acked_at = timestamp()
        return self.store.append_notification(record)

    def _pending(self, after: str | None) -> list[NotificationRecord]:
        now, records = now_ms(), self.store.read_notifications(self.passport_id)
        if after:
            records = records[by_prefix(after, ((each.id, n) for n, each in enumerate(records, 1)), "notification") :]
        return [record for record in records if not record.acked_at and epoch_ms(record.expires_at) > now]

    def list(self, *, after: str | None = None, wait: float = 0) -> list[NotificationRecord]:
        """Mine that are neither acknowledged nor expired, as they came, or only those that came after one.

        With none, block up to `wait` seconds.
        """
        return wait_for(lambda: self._pending(after), [self.store.notification_log(self.passport_id).path], wait)

    def _recipient(self, name: str) -> str:
        known = self.store.known_agents()
        if name in known:
            return known[name]
        file_name(name, "passport")
        by_lower = {other.lower(): other for other in known}
        nearest = did_you_mean(by_lower.get(name.lower(), name), [*known])
        names = f"Known: {cut(', '.join(sorted(set(known.values()))), 200)}. An agent is known from its first command."
        raise NotFoundError(f"No agent here is called {name!r}.", nearest or names)
