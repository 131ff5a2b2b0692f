"""Channels, their sessions and their history.

A channel is a lasting conversation. Its active session holds the messages, and a reset starts a new one.
"""

from datetime import datetime
from uuid import NAMESPACE_DNS, UUID, uuid4, uuid5

import msgspec

from watchbill.agents.database.connection import Database
from watchbill.agents.messages import Entry
from watchbill.base.errors import NotFoundError


class Channel(msgspec.Struct):
    id: UUID
    client_id: str | None
    name: str
    bot_id: str
    active_session_id: UUID
    created_at: datetime
    updated_at: datetime


class Session(msgspec.Struct):
    id: UUID
    channel_id: UUID


_COLUMNS = "id, client_id, name, bot_id, active_session_id, created_at, updated_at"

_CREATE = f"""
WITH channel AS (
    INSERT INTO channels (id, client_id, name, bot_id, active_session_id)
    VALUES (%(id)s, %(client_id)s, %(name)s, %(bot_id)s, %(session)s)
    ON CONFLICT DO NOTHING RETURNING {_COLUMNS}
), session AS (INSERT INTO sessions (id, channel_id) SELECT active_session_id, id FROM channel)
SELECT * FROM channel
"""

_RESET = """
WITH channel AS (UPDATE channels SET active_session_id = %(session)s WHERE id = %(id)s RETURNING id)
INSERT INTO sessions (id, channel_id) SELECT %(session)s, id FROM channel
"""

# Evidence can be megabytes, and only the transcript wants it.
_HISTORY = """
SELECT concat('[', string_agg(entry, ',' ORDER BY seq), ']') FROM (
    SELECT seq, json_build_object(
        'seq', seq, 'turn', turn_id, 'time', created_at, 'message', body - '{command,edit}'::text[]
    )::text AS entry
    FROM messages
    WHERE session_id = %(session)s AND seq < %(before)s
        AND seq >= CASE WHEN %(in_window)s THEN (SELECT watermark FROM sessions WHERE id = %(session)s) ELSE 1 END
    ORDER BY seq DESC LIMIT %(limit)s
) page
"""

_LAST_SEQ = 2**31 - 1
_decode_entries = msgspec.json.Decoder(list[Entry]).decode


class Channels:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def recent(self, limit: int = 100) -> list[Channel]:
        statement = f"SELECT {_COLUMNS} FROM channels ORDER BY updated_at DESC LIMIT %(limit)s"
        return [Channel(*row) for row in await self._database.rows(statement, {"limit": limit})]

    async def get(self, channel_id: UUID) -> Channel:
        if channel := await self.find(channel_id=channel_id):
            return channel
        raise NotFoundError(f"There is no channel {channel_id}.", "GET /api/v1/channels lists them.")

    async def find(self, *, channel_id: UUID | None = None, client_id: str | None = None) -> Channel | None:
        """By id, or failing that by client id."""
        rows = await self._database.rows(
            f"SELECT {_COLUMNS} FROM channels WHERE id = %(id)s OR client_id = %(client)s ORDER BY id = %(id)s DESC",
            {"id": channel_id, "client": client_id},
        )
        return Channel(*rows[0]) if rows else None

    async def open(
        self, bot_id: str, *, channel_id: UUID | None = None, client_id: str | None = None, name: str | None = None
    ) -> Channel:
        """Find the channel, or create it. Without an id of either kind it is always a new one."""
        while not (channel := await self.find(channel_id=channel_id, client_id=client_id)):
            channel_id = channel_id or (uuid5(NAMESPACE_DNS, f"channel:{client_id}") if client_id else uuid4())
            values = {"id": channel_id, "client_id": client_id, "bot_id": bot_id, "session": uuid4()}
            if rows := await self._database.rows(_CREATE, values | {"name": name or client_id or bot_id}):
                return Channel(*rows[0])
        return channel

    async def session(self, channel: Channel, session_id: UUID | None = None) -> Session:
        """The channel's active session, or the named one. That keeps its own channel, or is created in this one."""
        if session_id is None:
            return Session(channel.active_session_id, channel.id)
        rows = await self._database.rows(
            "INSERT INTO sessions (id, channel_id) VALUES (%(id)s, %(channel)s)"
            " ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING id, channel_id",
            {"id": session_id, "channel": channel.id},
        )
        return Session(*rows[0])

    async def reset(self, channel: Channel) -> UUID:
        """Start a new session in the channel. The old one keeps its messages."""
        session_id = uuid4()
        await self._database.rows(_RESET, {"id": channel.id, "session": session_id})
        return session_id

    async def history(self, session_id: UUID, *, limit: int = 200, before: int | None = None) -> list[Entry]:
        """The newest entries before this `seq`, oldest first."""
        entries = await self._entries(session_id, limit, before or _LAST_SEQ, in_window=False)
        if entries or await self._database.rows("SELECT 1 FROM sessions WHERE id = %(id)s", {"id": session_id}):
            return entries
        raise NotFoundError(f"There is no session {session_id}.", "A channel names its active session.")

    async def window(self, session_id: UUID) -> list[Entry]:
        """The entries from the watermark on: those that the model may still be shown."""
        return await self._entries(session_id, None, _LAST_SEQ, in_window=True)

    async def raise_watermark(self, session_id: UUID, seq: int) -> None:
        await self._database.rows(
            "UPDATE sessions SET watermark = greatest(watermark, %(seq)s) WHERE id = %(id)s",
            {"id": session_id, "seq": seq},
        )

    async def _entries(self, session_id: UUID, limit: int | None, before: int, *, in_window: bool) -> list[Entry]:
        values = {"session": session_id, "limit": limit, "before": before, "in_window": in_window}
        return _decode_entries((await self._database.rows(_HISTORY, values))[0][0])
