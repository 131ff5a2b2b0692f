"""`Mentions`: each `@name` in a message, in that agent's inbox.

Seedrop keeps them only in a table of `live.db`. We append them to a log, which fills that table, so they outlive it.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import msgspec

from watchbill.base.errors import LaterReleaseError
from watchbill.base.text import storable
from watchbill.coord.records import by_prefix, checked, new_id, timestamp
from watchbill.coord.space import live
from watchbill.coord.space.log import Log
from watchbill.coord.space.records import AckResult, Mention, Message
from watchbill.coord.space.store import Acting
from watchbill.coord.waiting import wait_for

DEFAULT_LIMIT = 50
LARGEST_LIMIT = 500
MOST_NAMES = 100
"""Each recipient gets a copy of the message."""
_MENTION = re.compile(r"(?<![A-Za-z0-9_])@(\w(?:[\w.-]*\w)?)")
_NOT_ASCII = re.compile(r"[^\0-\x7f].*")
_INBOX = f"SELECT {', '.join(Mention.__struct_fields__)} FROM mentions WHERE recipient_passport_id = ?"
_PLACE = "SELECT rowid FROM mentions WHERE id = ?"
_VERSION = 1


class Delivery(NamedTuple):
    delivered: list[str]
    unknown: list[str]


class _Versioned(msgspec.Struct):
    version: int


class _Entry(msgspec.Struct, tag_field="version", tag=_VERSION):
    """A line of `mentions.jsonl`. The last one for a mention is its state."""

    mention: Mention


class Mentions(Acting):
    @property
    def _log(self) -> Log[_Entry]:
        return Log(self.store.folder / "mentions.jsonl", _Entry)

    def deliver(self, message: Message, space_name: str) -> Delivery:
        """Safe to repeat, so a post that is sent again mends a crash between the message and its mentions."""
        if not (names := [*dict.fromkeys(name.lower() for name in _MENTION.findall(message.content))][:MOST_NAMES]):
            return Delivery([], [])
        known = {name.lower(): agent_id for name, agent_id in self.store.known_agents().items()}
        # Some scripts put no space after a name.
        names = [head if name not in known and (head := _NOT_ASCII.sub("", name)) in known else name for name in names]
        recipients = [*dict.fromkeys(known[name] for name in names if name in known)]
        if recipients:
            with self._log.appending() as append, self._table(create=True) as database:
                for recipient in recipients:
                    same = recipient, message.created_at, message.id
                    if not database.execute(f"{_INBOX} AND created_at = ? AND message_id = ?", same).fetchone():
                        append(_Entry(_mention(message, space_name, recipient)))
                self._catch_up(database)
        return Delivery(recipients, [name for name in names if name not in known])

    def ack(
        self, id: str, result: AckResult = "done", *, note: str | None = None, deferred_until: str | None = None
    ) -> Mention:
        """By its id, or a unique prefix. A second ack changes the result, and keeps the first one's time."""
        with self._table() as database:
            row = self._row(database, id)
        ack = {"ack_result": result, "ack_note": note, "deferred_until": deferred_until}
        mention = _from_row({"acked_at": timestamp()} | row | ack)
        with self._log.appending() as append, self._table(create=True) as database:
            append(_Entry(mention))
            self._catch_up(database)
        return mention

    def peek(self, *, unacked_only: bool = True, limit: int = LARGEST_LIMIT, after: str | None = None) -> list[Mention]:
        """My mentions, oldest first, without marking them as delivered."""
        if not (self._log.path.exists() or self.store.live_path.exists()):
            return []
        unacked = "AND acked_at IS NULL" if unacked_only else ""
        query = f"{_INBOX} {unacked} AND rowid > coalesce(({_PLACE}), 0) ORDER BY rowid LIMIT ?"
        with self._table() as database:
            after = after and self._row(database, after)["id"]
            rows = database.execute(query, [self.passport_id, after, min(max(limit, 1), LARGEST_LIMIT)])
            return [_from_row(row) for row in rows]

    def list(
        self, *, unacked_only: bool = False, limit: int = DEFAULT_LIMIT, after: str | None = None, wait: float = 0
    ) -> list[Mention]:
        """My mentions as they came, or only those that came after one.

        With `wait`, block up to that many seconds for one that is not acknowledged.
        """
        look = partial(self.peek, unacked_only=unacked_only or bool(wait), limit=limit, after=after)
        mentions = wait_for(look, [self._log.path], wait)
        if fresh := [mention for mention in mentions if not mention.delivered_at]:
            with self._table() as database:
                for mention in fresh:
                    mention.delivered_at = timestamp()
                    update = "UPDATE mentions SET delivered_at = ? WHERE id = ?"
                    database.execute(update, [mention.delivered_at, mention.id])
        return mentions

    def _row(self, database: sqlite3.Connection, prefix: str) -> dict[str, Any]:
        query = f"{_INBOX} AND instr(lower(id), lower(?)) = 1"
        rows = database.execute(query, [self.passport_id, storable(prefix)])
        found: dict[str, Any] = by_prefix(prefix, ((row["id"], row) for row in rows), "mention")
        return found

    @contextmanager
    def _table(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        with live.using(self.store.live_path, create=create) as database:
            self._catch_up(database)
            yield database

    def _catch_up(self, database: sqlite3.Connection) -> None:
        """A mention keeps its place in the table when a later line changes it."""
        with self._log.reading() as lines, Log(self._log.path, _Versioned).reading() as versions:
            start = live.advance(database, self._log.path.name, lines)
            if any(line.version > _VERSION for line, _ in versions.after(start)):
                raise LaterReleaseError(self._log.path)
            for entry, _ in lines.after(start):
                place = database.execute(_PLACE, [entry.mention.id]).fetchone() or {}
                row = place | msgspec.structs.asdict(entry.mention)
                if chain := entry.mention.sender_principal_chain:
                    row["sender_principal_chain"] = msgspec.json.encode(chain).decode()
                live.insert(database, "mentions", row)


def _mention(message: Message, space_name: str, recipient: str) -> Mention:
    return Mention(
        id=new_id(),
        message_id=message.id,
        space_id=message.space_id,
        space_name=space_name,
        recipient_passport_id=recipient,
        sender_passport_id=message.author_passport_id,
        sender_principal_chain=message.principal_chain or None,
        content=message.content,
        created_at=message.created_at,
    )


def _from_row(row: dict[str, Any]) -> Mention:
    chain = msgspec.json.decode(row.get("sender_principal_chain", "null"))
    return checked(row | {"sender_principal_chain": chain}, Mention)
