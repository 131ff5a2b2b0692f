"""Channels for clients that name no conversation, and send their whole history with each message.

A history that we have answered before goes on in its channel, with the tool results and summaries that the client never
saw. Any other, such as an edited one, is copied into a new channel.
"""

import hashlib
import textwrap
from dataclasses import dataclass, field
from typing import Literal
from uuid import UUID, uuid4

import msgspec

from watchbill.agents.attachments import Upload, keep_all
from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.channels import Channel
from watchbill.agents.messages import AssistantMessage, Message, TurnEnd, UserMessage
from watchbill.agents.runtime import Runtime
from watchbill.agents.turns.request import TurnRequest

# Taking the row makes a second branch from the same place start a channel of its own.
_CLAIM = "DELETE FROM resent_histories WHERE digest = %(digest)s RETURNING channel_id"

_REMEMBER = """
INSERT INTO resent_histories SELECT %(digest)s, id FROM channels WHERE id = %(channel)s
ON CONFLICT (digest) DO UPDATE SET channel_id = excluded.channel_id
"""

_COPY = """
WITH copied AS (
    INSERT INTO messages (session_id, seq, turn_id, body, created_at)
    SELECT %(session)s, seq, (entry ->> 0)::uuid, entry -> 1, now()
    FROM jsonb_array_elements(%(entries)s::jsonb) WITH ORDINALITY AS new(entry, seq) RETURNING turn_id
)
INSERT INTO turns (id, channel_id, session_id, request, status, owner, expires_at)
SELECT DISTINCT turn_id, %(channel)s, %(session)s, %(request)s::jsonb, 'done', 0, now() FROM copied
"""


@dataclass(frozen=True)
class Said:
    role: Literal["user", "assistant"]
    text: str
    uploads: list[Upload] = field(default_factory=list)


@dataclass(frozen=True)
class History:
    bot: Bot
    caller: str
    """Tells clients apart, so that none goes on in another's channel."""
    instructions: str
    messages: list[Said]

    async def channel(self, runtime: Runtime) -> Channel:
        """The channel that holds all but the last message."""
        *earlier, _ = self.messages
        rows = await runtime.database.rows(_CLAIM, {"digest": self._digest(earlier)}) if earlier else []
        if rows:
            return await runtime.channels.get(rows[0][0])
        opening = runtime.catalogue.hide_secrets(self.messages[0].text)
        channel = await runtime.channels.open(self.bot.id, name=textwrap.shorten(opening[:200], 60, placeholder="…"))
        if self.instructions:
            prompt = runtime.catalogue.hide_secrets(self.instructions)
            channel = await runtime.channels.change(channel, {"channel_prompt": prompt})
        if earlier:
            await self._copy(runtime, channel, earlier)
        return channel

    async def remember(self, runtime: Runtime, channel_id: UUID, answer: str) -> None:
        digest = self._digest([*self.messages, Said("assistant", answer)])
        await runtime.database.rows(_REMEMBER, {"digest": digest, "channel": channel_id})

    def _digest(self, messages: list[Said]) -> bytes:
        """Clients trim the text that they keep."""
        said = [[each.role, each.text.strip(), [upload.data for upload in each.uploads]] for each in messages]
        return hashlib.sha256(msgspec.msgpack.encode([self.bot.id, self.caller, self.instructions, said])).digest()

    async def _copy(self, runtime: Runtime, channel: Channel, messages: list[Said]) -> None:
        turns: list[list[Message]] = []
        for said in messages:
            text = runtime.catalogue.hide_secrets(said.text)
            if said.role == "user":
                kept = await keep_all(runtime, self.bot, channel.id, said.uploads)
                turns.append([UserMessage(text or "(empty)", attachments=kept)])
            elif turns:
                turns[-1].append(AssistantMessage(text))
            else:  # A greeting.
                turns.append([AssistantMessage(text)])
        ids = [uuid4() for _ in turns]
        entries = [(key, message) for key, own in zip(ids, turns, strict=True) for message in (*own, TurnEnd("done"))]
        request = runtime.placed(TurnRequest("", self.bot.id))
        values = {"entries": msgspec.json.encode(entries).decode(), "request": msgspec.json.encode(request).decode()}
        await runtime.database.rows(_COPY, values | {"session": channel.active_session_id, "channel": channel.id})
