"""The turns that this process owns: it starts them in order, keeps their rows alive, and takes over orphans."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING
from uuid import UUID

from watchbill.agents.channels import Session
from watchbill.agents.database.connection import DatabaseError
from watchbill.agents.database.notices import BEAT_SECONDS
from watchbill.agents.turns.log import CANCELLED, ENDED, TurnLog, renew
from watchbill.agents.turns.player import Hold, play
from watchbill.agents.turns.request import TurnRequest
from watchbill.agents.turns.turn import Turn
from watchbill.base.background import in_background, wait_at_most

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._database = runtime.database
        self._owner = runtime.notices.owner
        self._beat_now = asyncio.Event()
        self.holds: dict[UUID, Hold] = {}

    @asynccontextmanager
    async def running(self, *, adopt: bool) -> AsyncIterator[None]:
        self._runtime.notices.on(CANCELLED, lambda _: self._beat_now.set())
        self._runtime.notices.on(ENDED, self._wake_channel)
        try:
            async with in_background(self._beat(adopt)):
                yield
        finally:
            tasks = [hold.task for hold in self.holds.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def submit(self, session: Session, request: TurnRequest) -> Turn:
        return self._hold(await TurnLog.enqueue(self._database, self._owner, session, request))

    async def ensure(self, turn_id: UUID, session: Session, request: TurnRequest) -> None:
        """See that the turn of this id has ended or is being played, here or elsewhere. It is never begun twice."""
        if turn_id not in self.holds and (
            claimed := await TurnLog.claim(self._database, self._owner, turn_id, session, request)
        ):
            self._hold(claimed)

    def _hold(self, turn_log: TurnLog) -> Turn:
        if rival := self.holds.get(turn_log.id):  # It was claimed and adopted at once, and the later epoch stands.
            if rival.turn.log.epoch > turn_log.epoch:
                return rival.turn
            rival.task.cancel()
        if turn_log.epoch > 1:
            self._beat_now.set()  # It may have been cancelled while it had no owner.
        hold = self.holds[turn_log.id] = Hold(Turn(turn_log, self._runtime))
        hold.task = asyncio.create_task(play(hold))
        hold.task.add_done_callback(lambda _: self.holds.get(turn_log.id) is hold and self.holds.pop(turn_log.id))
        return hold.turn

    def _wake_channel(self, channel_id: str) -> None:
        wanted = UUID(channel_id) if channel_id else None
        for hold in self.holds.values():
            if wanted in (None, hold.turn.log.session.channel_id):
                hold.may_be_next.set()

    async def _beat(self, adopt: bool) -> None:
        while True:
            self._beat_now.clear()
            try:
                await self._renew()
                if adopt and await self._runtime.notices.is_steady():
                    for orphan in await TurnLog.adopt_orphans(self._database, self._owner, list(self.holds)):
                        self._hold(orphan)
            except DatabaseError as error:
                log.warning("%s", error)
            await wait_at_most(self._beat_now, BEAT_SECONDS)

    async def _renew(self) -> None:
        holds = dict(self.holds)
        to_stop = await renew(self._database, self._owner, list(holds)) if holds else {}
        for turn_id, hold in holds.items():
            if hold.turn.ended:
                continue
            if to_stop.get(turn_id):
                hold.cancel()
            elif turn_id not in to_stop:
                hold.task.cancel()  # It is another's now.
