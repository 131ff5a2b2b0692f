"""Channels, their sessions and their history.

A channel is a lasting conversation. Its active session holds the messages, and a reset starts a new one.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from uuid import NAMESPACE_DNS, UUID, uuid4, uuid5

import msgspec
from psycopg.types.json import Jsonb

from watchbill.agents.catalogue.item import validated
from watchbill.agents.channel_config import ChannelConfig
from watchbill.agents.database.connection import Database, Row
from watchbill.agents.messages import Entry
from watchbill.agents.window import Memo, Window
from watchbill.base.errors import ConflictError, NotFoundError


class ChannelFacts(msgspec.Struct):
    id: UUID
    client_id: str | None
    name: str
    bot_id: str
    active_session_id: UUID
    created_at: datetime
    updated_at: datetime


class Channel(ChannelFacts):
    config: ChannelConfig

    @classmethod
    def from_row(cls, row: Row) -> "Channel":
        *plain, config = row
        return cls(*plain, ChannelConfig.model_validate(config))  # type: ignore[call-arg]


class Session(msgspec.Struct):
    id: UUID
    channel_id: UUID


class Binding(msgspec.Struct):
    """A further client id by which an integration reaches a channel."""

    client_id: str
    integration_type: str
    dispatch_config: dict[str, Any] | None = None
    display_name: str | None = None


class FoundMessage(msgspec.Struct):
    session_id: UUID
    seq: int
    role: str
    content: str
    created_at: datetime


CHANNEL_COLUMNS = "id, client_id, name, bot_id, active_session_id, created_at, updated_at, config"

_FIND = f"""
SELECT {CHANNEL_COLUMNS} FROM channels WHERE id = coalesce(
    (SELECT id FROM channels WHERE id = %(id)s),
    (SELECT channel_id FROM channel_integrations WHERE client_id = %(client)s),
    (SELECT id FROM channels WHERE client_id = %(client)s)
)
"""

_CREATE = f"""
WITH channel AS (
    INSERT INTO channels (id, client_id, name, bot_id, active_session_id)
    VALUES (%(id)s, %(client_id)s, %(name)s, %(bot_id)s, %(session)s)
    ON CONFLICT DO NOTHING RETURNING {CHANNEL_COLUMNS}
), session AS (INSERT INTO sessions (id, channel_id) SELECT active_session_id, id FROM channel)
SELECT * FROM channel
"""

_CHANGE = f"""
UPDATE channels SET name = coalesce(%(name)s, name), bot_id = coalesce(%(bot_id)s, bot_id),
    config = config - %(cleared)s::text[] || %(config)s
WHERE id = %(id)s RETURNING {CHANNEL_COLUMNS}
"""

# A channel with bindings names an integration, so that a turn in any other need not look for them.
_BIND = """
WITH named AS (
    UPDATE channels SET config = jsonb_build_object('integration', %(integration_type)s::text) || config
    WHERE id = %(id)s
)
INSERT INTO channel_integrations VALUES (%(client_id)s, %(id)s, %(integration_type)s, %(config)s, %(display_name)s)
ON CONFLICT (client_id) DO UPDATE SET dispatch_config = excluded.dispatch_config, display_name = excluded.display_name
WHERE channel_integrations.channel_id = excluded.channel_id RETURNING 1
"""

# Evidence can be megabytes, and only the transcript wants it.
_ENTRIES = """
SELECT concat('[', string_agg(entry, ',' ORDER BY seq), ']') FROM (
    SELECT seq, json_build_object(
        'seq', seq, 'turn', turn_id, 'time', created_at, 'message', body - '{command,edit,whole}'::text[]
    )::text AS entry
    FROM messages WHERE session_id = sessions.id AND
"""

# `seq` has no gaps. Given a LIMIT instead, the planner expects a short session, and renders all of a long one.
_HISTORY = f"""
SELECT ({_ENTRIES} seq <= newest AND seq > newest - %(limit)s) page)
FROM sessions, (SELECT max(seq) AS newest FROM messages WHERE session_id = %(id)s AND seq < %(before)s) ending
WHERE id = %(id)s
"""

_WINDOW = f"""
SELECT watermark, archived, memo::text,
    ({_ENTRIES} seq >= CASE WHEN %(from_archive)s THEN archived + 1 ELSE watermark END) page)
FROM sessions WHERE id = %(id)s
"""

_SEARCH = """
SELECT session_id, seq, body ->> 'type', body ->> 'text', messages.created_at
FROM messages JOIN sessions ON sessions.id = session_id
WHERE channel_id = %(id)s AND strpos(lower(body ->> 'text'), lower(%(words)s)) > 0
ORDER BY messages.created_at DESC LIMIT %(limit)s
"""

_decode_entries = msgspec.json.Decoder(list[Entry]).decode
_decode_memo = msgspec.json.Decoder(Memo).decode


def _no_session(session_id: UUID) -> NotFoundError:
    return NotFoundError(f"There is no session {session_id}.", "A channel names its active session.")


class Channels:
    def __init__(self, database: Database) -> None:
        self._rows = database.rows

    async def recent(self, limit: int = 100) -> list[Channel]:
        statement = f"SELECT {CHANNEL_COLUMNS} FROM channels ORDER BY updated_at DESC LIMIT %(limit)s"
        return [Channel.from_row(row) for row in await self._rows(statement, {"limit": limit})]

    async def get(self, channel_id: UUID) -> Channel:
        if channel := await self.find(channel_id=channel_id):
            return channel
        raise NotFoundError(f"There is no channel {channel_id}.", "GET /api/v1/channels lists them.")

    async def find(self, *, channel_id: UUID | None = None, client_id: str | None = None) -> Channel | None:
        """By id, or failing that by client id."""
        rows = await self._rows(_FIND, {"id": channel_id, "client": client_id})
        return Channel.from_row(rows[0]) if rows else None

    async def open(
        self, bot_id: str, *, channel_id: UUID | None = None, client_id: str | None = None, name: str | None = None
    ) -> Channel:
        """Find the channel, or create it. Without an id of either kind it is always a new one."""
        while not (channel := await self.find(channel_id=channel_id, client_id=client_id)):
            channel_id = channel_id or (uuid5(NAMESPACE_DNS, f"channel:{client_id}") if client_id else uuid4())
            values = {"id": channel_id, "client_id": client_id, "bot_id": bot_id, "session": uuid4()}
            if rows := await self._rows(_CREATE, values | {"name": name or client_id or bot_id}):
                return Channel.from_row(rows[0])
        return channel

    async def change(
        self, channel: Channel, config: Mapping[str, Any], *, name: str | None = None, bot_id: str | None = None
    ) -> Channel:
        """Set these keys of its config, and leave the others. A null puts a key back to its default."""
        given = validated(ChannelConfig, config, "channel").model_dump(mode="json", exclude_unset=True)
        cleared = [key for key, value in config.items() if value is None]
        values = {"id": channel.id, "name": name, "bot_id": bot_id, "cleared": cleared, "config": Jsonb(given)}
        rows = await self._rows(_CHANGE, values)
        return Channel.from_row(rows[0]) if rows else await self.get(channel.id)

    async def delete(self, channel: Channel) -> None:
        """With all its messages. Its transcripts and its workspace's files stay."""
        await self._rows("DELETE FROM channels WHERE id = %(id)s", {"id": channel.id})

    async def bindings(self, channel_id: UUID) -> list[Binding]:
        columns = "client_id, integration_type, dispatch_config, display_name"
        statement = f"SELECT {columns} FROM channel_integrations WHERE channel_id = %(id)s ORDER BY client_id"
        return [Binding(*row) for row in await self._rows(statement, {"id": channel_id})]

    async def bind(self, channel: Channel, binding: Binding) -> None:
        values = msgspec.structs.asdict(binding) | {"id": channel.id, "config": Jsonb(binding.dispatch_config)}
        if not await self._rows(_BIND, values):
            raise ConflictError(f"{binding.client_id} is bound to another channel.")

    async def session(self, channel: Channel, session_id: UUID | None = None) -> Session:
        """The channel's active session, or the named one. That keeps its own channel, or is created in this one."""
        if session_id is None:
            return Session(channel.active_session_id, channel.id)
        rows = await self._rows(
            "INSERT INTO sessions (id, channel_id) VALUES (%(id)s, %(channel)s)"
            " ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING id, channel_id",
            {"id": session_id, "channel": channel.id},
        )
        return Session(*rows[0])

    async def channel_of(self, session_id: UUID) -> Channel:
        if rows := await self._rows("SELECT channel_id FROM sessions WHERE id = %(id)s", {"id": session_id}):
            return await self.get(rows[0][0])
        raise _no_session(session_id)

    async def switch(self, channel: Channel, session_id: UUID | None = None) -> UUID:
        """Make this session the active one, or else a new one. The former keeps its messages."""
        session = await self.session(channel, session_id or uuid4())
        if session.channel_id != channel.id:
            raise ConflictError(f"The session {session.id} is another channel's.")
        statement = "UPDATE channels SET active_session_id = %(session)s WHERE id = %(id)s"
        await self._rows(statement, {"id": channel.id, "session": session.id})
        return session.id

    async def history(self, session_id: UUID, *, limit: int = 200, before: int | None = None) -> list[Entry]:
        """The newest entries before this `seq`, oldest first."""
        if rows := await self._rows(_HISTORY, {"id": session_id, "limit": limit, "before": before or 2**31 - 1}):
            return _decode_entries(rows[0][0])
        raise _no_session(session_id)

    async def search(self, channel_id: UUID, words: str, limit: int) -> list[FoundMessage]:
        """The newest messages of a channel that hold this text, in any letter case."""
        rows = await self._rows(_SEARCH, {"id": channel_id, "words": words, "limit": limit})
        return [FoundMessage(*row) for row in rows]

    async def window(self, session_id: UUID, *, from_archive: bool = False) -> Window:
        """With `from_archive`, its entries begin where the sections end, and not at the watermark."""
        if rows := await self._rows(_WINDOW, {"id": session_id, "from_archive": from_archive}):
            watermark, archived, memo, entries = rows[0]
            return Window(watermark, archived, _decode_memo(memo), _decode_entries(entries))
        raise _no_session(session_id)

    async def save_window(self, session_id: UUID, watermark: int, memo: Memo) -> None:
        await self._rows(
            "UPDATE sessions SET watermark = greatest(watermark, %(seq)s), memo = %(memo)s::jsonb WHERE id = %(id)s",
            {"id": session_id, "seq": watermark, "memo": msgspec.json.encode(memo).decode()},
        )
