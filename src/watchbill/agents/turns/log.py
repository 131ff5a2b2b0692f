"""The turn log: rows that say who may write, and the one statement that writes.

A turn has an owner, an expiry and an epoch. Taking a turn over raises its epoch, and every append names the epoch that
its writer believes in, so an owner that wakes late writes nothing.
"""

from datetime import UTC, datetime
from typing import TypeVar
from uuid import UUID, uuid4

import msgspec
from psycopg.errors import UniqueViolation

from watchbill.agents.channels import CHANNEL_COLUMNS, Channel, Session
from watchbill.agents.database.connection import Database, Row
from watchbill.agents.database.notices import EXPIRY, notify
from watchbill.agents.messages import Entry, Message, TurnEnd
from watchbill.agents.transcript import Transcript
from watchbill.agents.turns.request import TurnRequest
from watchbill.base.errors import ConflictError
from watchbill.base.text import storable_json

Record = TypeVar("Record", bound=msgspec.Struct)

ENDED = "turn_ended"
CANCELLED = "turn_cancelled"

_OPEN = "status IN ('queued', 'running')"

_ENQUEUE = f"""
WITH channel AS (UPDATE channels SET updated_at = now() WHERE id = %(channel)s RETURNING id)
INSERT INTO turns (id, channel_id, session_id, request, owner, expires_at)
SELECT %(id)s, id, %(session)s, %(request)s::jsonb, %(owner)s, {EXPIRY} FROM channel
"""

# An owner's advisory lock goes with its connection, so a killed owner is noticed at once, and a hung one by expiry.
_ORPHANED = "(turns.expires_at < now() OR pg_try_advisory_xact_lock_shared(turns.owner))"
_TAKE = f"SET owner = %(owner)s, epoch = turns.epoch + 1, expires_at = {EXPIRY} WHERE turns.{_OPEN}"
_COLUMNS = "id, session_id, channel_id, request::text, epoch"

_CLAIM = f"""
{_ENQUEUE} ON CONFLICT (id) DO UPDATE {_TAKE} AND (turns.owner = %(owner)s OR {_ORPHANED}) RETURNING {_COLUMNS}
"""
_ADOPT = f"UPDATE turns {_TAKE} AND id <> ALL(%(ids)s) AND {_ORPHANED} RETURNING {_COLUMNS}"

_START = f"""
WITH started AS (
    UPDATE turns mine SET status = 'running' WHERE id = %(id)s AND epoch = %(epoch)s AND {_OPEN} AND NOT EXISTS (
        SELECT FROM turns
        WHERE channel_id = mine.channel_id AND session_id = mine.session_id AND position < mine.position AND {_OPEN}
    ) RETURNING channel_id
)
SELECT {CHANNEL_COLUMNS} FROM channels JOIN started ON channel_id = id
"""

# A reply is a timer that is due by any clock, so that it never waits for a place among long tasks.
_APPEND = f"""
WITH turn AS (
    UPDATE turns SET status = %(status)s WHERE id = %(id)s AND epoch = %(epoch)s AND {_OPEN}
    RETURNING id, session_id, channel_id,
        CASE WHEN status <> 'running' AND request ? 'dispatch_reply' THEN enqueue('reply_due', id, NULL, 'epoch') END
), appended AS (
    INSERT INTO messages (session_id, seq, turn_id, body, created_at)
    SELECT session_id, %(after)s + n, id, body, %(time)s
    FROM turn, jsonb_array_elements(%(bodies)s::jsonb) WITH ORDINALITY AS new(body, n)
)
SELECT CASE WHEN %(status)s <> 'running' THEN {notify(ENDED, "channel_id")} END FROM turn
"""

_APPENDED = """
SELECT FROM messages
WHERE session_id = %(session)s AND seq = %(after)s + 1 AND turn_id = %(id)s AND created_at = %(time)s
"""

_RENEW = f"""
UPDATE turns SET expires_at = {EXPIRY} WHERE owner = %(owner)s AND id = ANY(%(ids)s) AND {_OPEN}
RETURNING id, cancel_requested
"""

# Stopping a conversation spares the posts that wait for it, and the tasks that run in sessions of their own.
_CANCEL = f"""
UPDATE turns SET cancel_requested = true WHERE {_OPEN} AND (id = %(id)s OR channel_id = %(id)s AND NOT (
    request ? 'post' OR request ? 'task_id' AND session_id <> (SELECT active_session_id FROM channels WHERE id = %(id)s)
)) RETURNING status, {notify(CANCELLED)}
"""


class TurnLostError(ConflictError):
    def __init__(self) -> None:
        super().__init__("Another process has taken this turn over.", "Its reply will be in the channel's history.")


class TurnLog:
    """One owner's hold on one turn."""

    def __init__(self, database: Database, id: UUID, session: Session, request: TurnRequest, epoch: int = 1) -> None:
        self._database = database
        self._key = {"id": id, "epoch": epoch}
        self.id = id
        self.session = session
        self.request = request
        self.epoch = epoch
        self.transcript = Transcript(database, session)

    @classmethod
    async def enqueue(cls, database: Database, owner: int, session: Session, request: TurnRequest) -> "TurnLog":
        """Store the turn behind the session's others. Locking the channel's row makes their order that of commits."""
        log = cls(database, uuid4(), session, storable_copy(request))
        values = {"id": log.id, "channel": session.channel_id, "session": session.id, "owner": owner}
        await database.rows(_ENQUEUE, values | {"request": _json(log.request)})
        return log

    @classmethod
    async def claim(
        cls, database: Database, owner: int, id: UUID, session: Session, request: TurnRequest
    ) -> "TurnLog | None":
        """Store the turn under this id or, if it is stored and open and no other process plays it, take it over."""
        values = {"id": id, "channel": session.channel_id, "session": session.id, "owner": owner}
        rows = await database.rows(_CLAIM, values | {"request": _json(storable_copy(request))})
        return cls._from_row(database, rows[0]) if rows else None

    @classmethod
    async def adopt_orphans(cls, database: Database, owner: int, playing: list[UUID]) -> "list[TurnLog]":
        return [cls._from_row(database, row) for row in await database.rows(_ADOPT, {"owner": owner, "ids": playing})]

    @classmethod
    async def find(cls, database: Database, id: UUID) -> "TurnLog | None":
        rows = await database.rows(f"SELECT {_COLUMNS} FROM turns WHERE id = %(id)s", {"id": id})
        return cls._from_row(database, rows[0]) if rows else None

    @classmethod
    def _from_row(cls, database: Database, row: Row) -> "TurnLog":
        id, session, channel, request, epoch = row
        return cls(database, id, Session(session, channel), msgspec.json.decode(request, type=TurnRequest), epoch)

    async def try_start(self) -> Channel | None:
        """Become the session's running turn, if every earlier one has ended. Gives the channel as it is then."""
        try:
            rows = await self._database.rows(_START, self._key)
        except UniqueViolation:
            return None
        return Channel.from_row(rows[0]) if rows else None

    async def append(self, after: int, time: datetime, messages: list[Message]) -> None:
        """Add messages after this `seq`, all or none. A `TurnEnd` among them ends the turn.

        A commit's answer can be lost, so the same call may be made again.
        """
        status = next((message.status for message in messages if isinstance(message, TurnEnd)), "running")
        try:
            await self._write(status, after, time, messages)
        except (UniqueViolation, TurnLostError):
            values = {"id": self.id, "session": self.session.id, "after": after, "time": time}
            if not await self._database.rows(_APPENDED, values):
                raise
        entries = [Entry(after + n, self.id, time, message) for n, message in enumerate(messages, 1)]
        await self.transcript.extend(entries, self.request)

    async def withdraw(self) -> None:
        """End a turn that never started. It adds nothing to the session, which is another turn's to write."""
        await self._write("cancelled", 0, datetime.now(UTC), [])

    async def _write(self, status: str, after: int, time: datetime, messages: list[Message]) -> None:
        values = {"status": status, "after": after, "time": time, "bodies": _json(messages)}
        if not await self._database.rows(_APPEND, self._key | values):
            raise TurnLostError


async def renew(database: Database, owner: int, playing: list[UUID]) -> dict[UUID, bool]:
    """Put off the expiry of these turns. Gives those that are still the owner's, and whether each is to stop."""
    return dict(await database.rows(_RENEW, {"owner": owner, "ids": playing}))


async def open_turns(database: Database, channel_id: UUID) -> list[str]:
    """The status of each."""
    statement = f"SELECT status FROM turns WHERE channel_id = %(channel)s AND {_OPEN}"
    return [status for (status,) in await database.rows(statement, {"channel": channel_id})]


async def request_cancel(database: Database, id: UUID) -> list[str]:
    """Ask that the turn of this id, or the open turns of this channel, be stopped. Gives the status that each had."""
    return [status for status, _ in await database.rows(_CANCEL, {"id": id})]


def storable_copy(record: Record) -> Record:
    """The record without the characters that PostgreSQL refuses."""
    return msgspec.convert(storable_json(msgspec.to_builtins(record)), type(record))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
