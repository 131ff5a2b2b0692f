"""`Space`: a named room with members and an append-only log of messages."""

import re
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

import msgspec

from watchbill.base.errors import ConflictError, MachineError
from watchbill.base.text import storable
from watchbill.coord.errors import InvalidError
from watchbill.coord.records import checked, new_id, timestamp
from watchbill.coord.space import live, membership
from watchbill.coord.space.log import Lines
from watchbill.coord.space.mentions import Delivery, Mentions
from watchbill.coord.space.records import Member, Message, Role, SpaceMeta
from watchbill.coord.space.store import Acting
from watchbill.coord.waiting import wait_for

LARGEST_MESSAGE_BYTES = 2**20
DEEPEST_METADATA = 64
_REQUEST_KEY = "seedrop_request_id"


class RequestConflictError(ConflictError):
    """A request id was used again, for other content."""

    def __init__(self, request_id: str, first: Message) -> None:
        super().__init__(f"Request {request_id} already posted another message, {first.id}.", "Use a new request id.")
        self.details = {"message_id": first.id, "request_id": request_id}


class OpenOptions(TypedDict, total=False):
    passport_id: str
    data_dir: str | Path


class PostOptions(TypedDict, total=False):
    role: Role
    metadata: dict[str, Any]
    replaces: str
    tombstone: bool
    """This and `replaces` are stored for readers to interpret. No message is ever hidden."""
    request_id: str
    """Sent again with the same one, a post is stored once."""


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
        self._mentions = Mentions(self.store, self.passport_id)

    @classmethod
    def open(cls, name: str, root: str | Path | None = None, **options: Unpack[OpenOptions]) -> "Space":
        """Join the space with this name or id, making it if there is none. An ended space's name is free again."""
        actor = Acting.open(root, **options)
        return cls(actor, membership.join(actor, name).id)

    @classmethod
    def load(cls, name: str, root: str | Path | None = None, **options: Unpack[OpenOptions]) -> "Space":
        """A space that the passport has already joined, even one that has ended."""
        actor = Acting.open(root, **options)
        return cls(actor, membership.joined(actor, name).id)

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

    def post(self, content: str, **options: Unpack[PostOptions]) -> Message:
        """Append a message, which is on disk when this returns. Each `@name` in it reaches that agent's inbox."""
        return self.post_with_receipt(content, **options).message

    def post_with_receipt(self, content: str, **options: Unpack[PostOptions]) -> Receipt:
        """The same, saying also whether it was a repeat and whom its mentions reached."""
        if len(content.encode(errors="replace")) > LARGEST_MESSAGE_BYTES:
            raise InvalidError(f"A message has at most {LARGEST_MESSAGE_BYTES:,} bytes.", "Post a file's path instead.")
        _check_depth(options.get("metadata"))
        meta = self._as_member()
        if request_id := options.pop("request_id", None):
            options["metadata"] = with_request_id(options.get("metadata"), request_id)
        head = {"id": new_id(), "space_id": self.id, "role": "agent", "created_at": meta.created_at}
        message = checked(head | self._author | {"content": content, **options}, Message)
        with self._log.appending() as append:
            if first := request_id and self._posted_for(request_id):
                if _substance(first) != _substance(message):
                    raise RequestConflictError(str(request_id), first)
                message = first
            else:
                membership.check_not_ended(meta)
                message.created_at = timestamp()  # Under the lock, so that times follow the order of the log.
                append(message)
        try:
            return Receipt(message, bool(first), self._mentions.deliver(message, meta.name))
        except OSError as error:
            why = MachineError.of(error)
            raise MachineError(f"The message was posted, but not its mentions. {why.cause}", why.next_step) from error

    def messages(self, *, after: str | None = None, limit: int | None = None, wait: float = 0) -> list[Message]:
        return self.read(after=after, limit=limit, wait=wait).messages

    def read(self, *, after: str | None = None, limit: int | None = None, wait: float = 0) -> Page:
        """The next `limit` messages after a cursor or a message's id, or else the newest `limit`; oldest first.

        With `wait`, block up to that many seconds for one after the cursor, which by default is the present end.
        """
        if limit is not None and not 0 <= limit < 2**63:
            raise InvalidError(f"A limit of {limit} is out of range.", "Give 0 or more.")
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
    def _author(self) -> dict[str, object]:
        author: dict[str, object] = {"author_passport_id": self.passport_id}
        roster = self.store.roster()
        if passport := roster.find(self.passport_id):
            author |= {"principal_chain": roster.chain(self.passport_id), "author_autonomous": passport.autonomous}
        return author

    def _as_member(self) -> SpaceMeta:
        return membership.check_member(self.meta, self.passport_id)

    def _posted_for(self, request_id: str) -> Message | None:
        """The index takes in what was appended since it was last asked, whoever wrote it."""
        with live.using(self.store.live_path, create=True) as database, self._log.reading() as lines:
            start = live.advance(database, f"spaces/{self.id}", lines)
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


def _check_depth(value: object, depth: int = 1) -> None:
    """What one program's stack only just holds would make the space unreadable for another."""
    if isinstance(value, dict | list | tuple):
        if depth > DEEPEST_METADATA:
            raise InvalidError(f"A message's metadata is nested too deeply: over {DEEPEST_METADATA} levels.")
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, depth + 1)


def _substance(message: Message) -> tuple[object, ...]:
    return message.role, message.content, message.replaces, bool(message.tombstone), message.metadata


def _position(lines: Lines[Message], after: str) -> int:
    if re.fullmatch("[0-9]{1,18}", after) and lines.is_position(int(after)):
        return int(after)
    for message, position in lines.holding(msgspec.json.encode(storable(after)), 0):
        if message.id == after:
            return position
    raise InvalidError(f"{after!r} is neither a cursor nor a message's id in this space.", "Read it without a cursor.")
