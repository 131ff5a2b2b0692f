"""`Space`: a named room with members and an append-only log of messages."""

import os
import re
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.base.text import did_you_mean, storable
from watchbill.coord.errors import ForbiddenError, InvalidError
from watchbill.coord.records import checked, new_id, timestamp
from watchbill.coord.space import live
from watchbill.coord.space.log import Lines
from watchbill.coord.space.mentions import Delivery, Mentions
from watchbill.coord.space.records import Member, Message, Role, SpaceMeta
from watchbill.coord.space.store import Acting
from watchbill.coord.waiting import wait_for

LARGEST_MESSAGE_BYTES = 2**20
LONGEST_NAME = 200
_REQUEST_KEY = "seedrop_request_id"


class RequestConflictError(ConflictError):
    """A request id was used again, for other content."""

    def __init__(self, request_id: str, first: Message) -> None:
        super().__init__(f"Request {request_id} already posted another message, {first.id}.", "Use a new request id.")
        self.details = {"message_id": first.id, "request_id": request_id}


class Receipt(NamedTuple):
    message: Message
    replayed: bool
    mentions: Delivery


class Page(NamedTuple):
    messages: list[Message]
    cursor: str
    """Give this as `after` to read on."""


class Space:
    """One passport's seat in a space. Each operation checks afresh that it is still a member."""

    def __init__(self, actor: Acting, space_id: str) -> None:
        self.id = space_id
        self.store = actor.store
        self.passport_id = actor.passport_id
        self._log = actor.store.message_log(space_id)

    @classmethod
    def open(
        cls,
        name: str,
        root: str | Path | None = None,
        *,
        passport_id: str | None = None,
        data_dir: str | Path | None = None,
    ) -> "Space":
        """Join the space with this name or id, making it if there is none. An ended space's name is free again."""
        return cls.join(Acting.open(root, passport_id=passport_id, data_dir=data_dir), name)

    @classmethod
    def join(cls, actor: Acting, name: str) -> "Space":
        if not 0 < len(name.strip()) <= LONGEST_NAME:
            raise InvalidError(f"A space's name has 1 to {LONGEST_NAME} characters.")
        with actor.store.changing():
            meta = _find(actor.store.list_space_metas(), name, actor.passport_id)
            if meta is None or (meta.ended and meta.id != name):
                slug = re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")[:64] or "space"
                meta = SpaceMeta(f"{slug}-{os.urandom(4).hex()}", name.strip(), "open", [], timestamp(), None, None)
            _check_not_ended(meta)
            if not meta.has(actor.passport_id):
                meta.members.append(Member(actor.passport_id, timestamp()))
                meta.lifecycle = "active" if len(meta.active_members) > 1 else meta.lifecycle
                actor.store.write_space_meta(meta)
        return cls(actor, meta.id)

    @classmethod
    def load(cls, actor: Acting, name: str) -> "Space":
        """A space that the passport has already joined."""
        metas = actor.store.list_space_metas()
        if not (meta := _find(metas, name, actor.passport_id)):
            next_step = did_you_mean(name, [meta.name for meta in metas]) or "Join it to make it."
            raise NotFoundError(f"There is no space {name!r}.", next_step)
        _check_member(meta, actor.passport_id)
        return cls(actor, meta.id)

    @property
    def meta(self) -> SpaceMeta:
        return self.store.read_space_meta(self.id)

    def members(self) -> list[Member]:
        return self.meta.active_members

    def leave(self) -> SpaceMeta:
        with self.store.changing():
            meta = self._as_member()
            for member in meta.active_members:
                member.left_at = timestamp() if member.passport_id == self.passport_id else None
            return self.store.write_space_meta(meta)

    def end(self) -> SpaceMeta:
        """Take no more posts or members. Members can still read."""
        with self.store.changing():
            meta = self._as_member()
            if not meta.ended:
                meta.lifecycle, meta.ended_at = "ended", timestamp()
                self.store.write_space_meta(meta)
            return meta

    def post(self, content: str, *, role: Role = "agent", metadata: dict[str, Any] | None = None) -> Message:
        """Append a message, which is on disk when this returns. Each `@name` in it reaches that agent's inbox."""
        return self.post_with_receipt(content, role=role, metadata=metadata).message

    def post_with_receipt(
        self,
        content: str,
        *,
        role: Role = "agent",
        metadata: dict[str, Any] | None = None,
        replaces: str | None = None,
        tombstone: bool | None = None,
        request_id: str | None = None,
    ) -> Receipt:
        """Sent again with the same `request_id`, a post is stored once."""
        if len(content.encode(errors="replace")) > LARGEST_MESSAGE_BYTES:
            raise InvalidError(f"A message has at most {LARGEST_MESSAGE_BYTES:,} bytes.", "Post a file's path instead.")
        meta = self._as_member()
        metadata = with_request_id(metadata, request_id) if request_id else metadata
        head = new_id(), self.id, self.passport_id, role, timestamp()
        message = checked(Message(*head, content, *self._principals, replaces, tombstone, metadata), Message)
        with self._log.appending() as append:
            if first := request_id and self._posted_for(request_id):
                if _substance(first) != _substance(message):
                    raise RequestConflictError(str(request_id), first)
                message = first
            else:
                _check_not_ended(meta)
                message.created_at = timestamp()
                append(message)
        return Receipt(message, bool(first), Mentions(self.store, self.passport_id).deliver(message, meta.name))

    def messages(self, *, after: str | None = None, limit: int | None = None, wait: float = 0) -> list[Message]:
        return self.read(after=after, limit=limit, wait=wait).messages

    def read(self, *, after: str | None = None, limit: int | None = None, wait: float = 0) -> Page:
        """The next `limit` messages after a cursor or a message's id, or else the newest `limit`; oldest first.

        With `wait`, block up to that many seconds for one after the cursor, which by default is the present end.
        """
        if limit is not None and not 0 <= limit < 2**63:
            raise InvalidError(f"A limit of {limit} is out of range.")
        self._as_member()
        with self._log.reading() as lines:
            if after is None and limit is not None and not wait:
                return Page([message for message, _ in islice(lines.newest_first(), limit)][::-1], str(lines.end))
            start = _position(lines, after) if after is not None else lines.end if wait else 0

        def look() -> list[tuple[Message, int]]:
            with self._log.reading() as lines:
                return list(islice(lines.after(start), limit))

        found = wait_for(look, [self._log.path], wait)
        return Page([message for message, _ in found], str(found[-1][1] if found else start))

    @cached_property
    def _principals(self) -> tuple[list[str] | None, bool | None]:
        roster = self.store.roster()
        passport = roster.find(self.passport_id)
        return (roster.chain(self.passport_id), passport.autonomous) if passport else (None, None)

    def _as_member(self) -> SpaceMeta:
        return _check_member(self.meta, self.passport_id)

    def _posted_for(self, request_id: str) -> Message | None:
        """The index takes in what was appended since it was last asked, whoever wrote it."""
        with live.transaction(self.store.live_path) as database, self._log.reading() as lines:
            start = live.advance(database, f"spaces/{self.id}", lines.end)
            if not start:
                database.execute("DELETE FROM watchbill_requests_v1 WHERE space_id = ?", [self.id])
            database.executemany(
                "INSERT OR IGNORE INTO watchbill_requests_v1 VALUES (?, ?, ?, ?)",
                (
                    (self.id, message.author_passport_id, str((message.metadata or {}).get(_REQUEST_KEY)), position)
                    for message, position in lines.holding(_REQUEST_KEY.encode(), start)
                ),
            )
            query = "SELECT position FROM watchbill_requests_v1 WHERE (space_id, author, request_id) = (?, ?, ?)"
            row = database.execute(query, [self.id, self.passport_id, storable(request_id)]).fetchone()
            return lines.before(row["position"]) if row else None


def with_request_id(metadata: dict[str, Any] | None, request_id: str) -> dict[str, Any]:
    return (metadata or {}) | {_REQUEST_KEY: request_id}


def _find(metas: list[SpaceMeta], name: str, passport_id: str) -> SpaceMeta | None:
    """By id; else the oldest of that name that goes on; else the one that ended last, the caller's first."""
    named = [meta for meta in metas if meta.name.strip().lower() == storable(name).strip().lower()]
    candidates = [meta for meta in metas if meta.id == name] + [meta for meta in named if not meta.ended]
    candidates += sorted(named, key=lambda meta: (meta.has(passport_id), meta.created_at), reverse=True)
    return candidates[0] if candidates else None


def _check_member(meta: SpaceMeta, passport_id: str) -> SpaceMeta:
    if not meta.has(passport_id):
        raise ForbiddenError(f"{passport_id} is not a member of {meta.name!r}.", "Join it first.")
    return meta


def _check_not_ended(meta: SpaceMeta) -> None:
    if meta.ended:
        raise ConflictError(f"The space {meta.name!r} ended at {meta.ended_at}.", "Join its name to start a new one.")


def _substance(message: Message) -> tuple[object, ...]:
    return message.role, message.content, message.replaces, bool(message.tombstone), message.metadata


def _position(lines: Lines[Message], after: str) -> int:
    if re.fullmatch("[0-9]{1,18}", after) and lines.is_position(int(after)):
        return int(after)
    for message, position in lines.holding(msgspec.json.encode(storable(after)), 0):
        if message.id == after:
            return position
    raise InvalidError(f"{after!r} is neither a cursor nor a message's id in this space.", "Read it without a cursor.")
