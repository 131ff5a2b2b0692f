"""Turns whose id the caller chooses. However often, and from wherever, one is asked for, it is played once."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import UUID

from watchbill.agents.channels import Channel, Session
from watchbill.agents.messages import Status
from watchbill.agents.turns.log import ENDED
from watchbill.agents.turns.request import TurnRequest
from watchbill.base.background import wait_at_most
from watchbill.base.errors import NotFoundError

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_RECHECK_SECONDS = 2

_OUTCOME = """
SELECT status, coalesce((
    SELECT body ->> 'text' FROM messages
    WHERE session_id = turns.session_id AND turn_id = turns.id AND body ->> 'type' = 'assistant'
    ORDER BY seq DESC LIMIT 1
), ''), (
    SELECT body ->> 'error' FROM messages
    WHERE session_id = turns.session_id AND turn_id = turns.id ORDER BY seq DESC LIMIT 1
) FROM turns WHERE id = %(id)s AND status NOT IN ('queued', 'running')
"""


@dataclass(frozen=True)
class Outcome:
    status: Status
    text: str
    """The bot's last words."""
    error: str | None


@dataclass(frozen=True)
class KnownTurn:
    runtime: "Runtime"
    id: UUID
    session: Session
    request: TurnRequest

    async def begin(self) -> None:
        await self.runtime.keeper.ensure(self.id, self.session, self.request)

    async def outcome(self) -> Outcome:
        """Wait for the end, in whichever process it comes, and take the turn over if its owner lets it drop."""
        news, channel = asyncio.Event(), str(self.session.channel_id)
        stop = self.runtime.notices.on(ENDED, lambda ended: news.set() if ended in (channel, "") else None)
        try:
            while True:
                if hold := self.runtime.keeper.holds.get(self.id):
                    await asyncio.wait([hold.task])
                news.clear()
                if rows := await self.runtime.database.rows(_OUTCOME, {"id": self.id}):
                    return Outcome(*rows[0])
                if not await self.runtime.channels.find(channel_id=self.session.channel_id):
                    raise NotFoundError("The channel was deleted.")
                await self.begin()
                if self.id not in self.runtime.keeper.holds:
                    await wait_at_most(news, _RECHECK_SECONDS)
        finally:
            stop()


async def post(runtime: "Runtime", id: UUID, channel: Channel, text: str, metadata: dict[str, Any]) -> None:
    """Add a message of the bot's to the channel, once for each id. It waits its place behind a turn in progress."""
    text = runtime.catalogue.hide_secrets(text)
    request = TurnRequest(text, channel.bot_id, metadata=metadata, passive=True, post=True, unattended=True)
    turn = KnownTurn(runtime, id, await runtime.channels.session(channel), request)
    await turn.begin()
    await turn.outcome()
