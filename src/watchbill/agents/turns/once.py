"""Turns whose id the caller chooses. However often, and from wherever, one is asked for, it is played once."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import UUID

from watchbill.agents.channels import Session
from watchbill.agents.database.connection import Database
from watchbill.agents.messages import Status
from watchbill.agents.turns.log import ENDED
from watchbill.agents.turns.request import TurnRequest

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
        return await self.runtime.notices.until(
            ENDED, str(self.session.channel_id), self._probe, every=_RECHECK_SECONDS
        )

    async def _probe(self) -> Outcome | None:
        if hold := self.runtime.keeper.holds.get(self.id):
            await asyncio.wait([hold.task])
        if outcome := await outcome_of(self.runtime.database, self.id):
            return outcome
        await self.runtime.channels.get(self.session.channel_id)  # Its turns go with it, and would never end.
        if await self.runtime.notices.is_steady():
            await self.begin()
        return None


async def outcome_of(database: Database, turn_id: UUID) -> Outcome | None:
    """None until it has ended."""
    return next((Outcome(*row) for row in await database.rows(_OUTCOME, {"id": turn_id})), None)


async def post(runtime: "Runtime", id: UUID, channel_id: UUID, text: str, metadata: dict[str, Any]) -> None:
    """Queue a message of the bot's for the channel, once for each id. It comes after any turn in progress."""
    channel = await runtime.channels.get(channel_id)
    request = TurnRequest(text, channel.bot_id, metadata=metadata, passive=True, post=True, unattended=True)
    await KnownTurn(runtime, id, await runtime.channels.session(channel), runtime.placed(request)).begin()
