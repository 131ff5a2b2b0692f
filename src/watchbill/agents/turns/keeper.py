"""The turns that this process owns: it starts them in order, keeps their rows alive, and takes over orphans."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from uuid import UUID

import psycopg

from watchbill.agents.channels import Session
from watchbill.agents.database.connection import Connection, Database, DatabaseError
from watchbill.agents.turns.log import CANCELLED, ENDED, TurnLog, renew
from watchbill.agents.turns.request import TurnRequest
from watchbill.agents.turns.turn import Turn

log = logging.getLogger(__name__)

_BEAT_SECONDS = 3


@dataclass
class Hold:
    """A turn, and the signals to the task that plays it."""

    turn: Turn
    task: asyncio.Task[None] = field(init=False)
    may_be_next: asyncio.Event = field(default_factory=asyncio.Event)
    cancelled: bool = False
    """A person stopped it. A task that is cancelled without this leaves its turn open, for the next owner."""

    def cancel(self) -> None:
        if not self.cancelled:
            self.cancelled = True
            # A task that is cancelled before its first step never runs its handlers.
            asyncio.get_running_loop().call_soon(self.task.cancel)


class Keeper:
    def __init__(
        self, database: Database, new_turn: Callable[[TurnLog], Turn], play: Callable[[Hold], Awaitable[None]]
    ) -> None:
        self._database = database
        self._new_turn = new_turn
        self._play = play
        self._owner = secrets.randbits(63)
        self._beat_now = asyncio.Event()
        self.holds: dict[UUID, Hold] = {}

    @asynccontextmanager
    async def running(self, *, adopt: bool) -> AsyncIterator[None]:
        duties = [asyncio.create_task(self._listen(await self._register())), asyncio.create_task(self._beat(adopt))]
        try:
            yield
        finally:
            duties[1].cancel()
            for tasks in ([hold.task for hold in self.holds.values()], duties):
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def submit(self, session: Session, request: TurnRequest) -> Turn:
        return self._hold(await TurnLog.enqueue(self._database, self._owner, session, request))

    def _hold(self, turn_log: TurnLog) -> Turn:
        hold = self.holds[turn_log.id] = Hold(self._new_turn(turn_log))
        hold.task = asyncio.ensure_future(self._play(hold))
        hold.task.add_done_callback(lambda _: self.holds.pop(turn_log.id))
        return hold.turn

    async def _register(self) -> Connection:
        """A connection that hears about turns, and whose lock tells other processes that this one lives."""
        connection = await self._database.connect()
        await connection.execute("SELECT pg_advisory_lock(%s)", [self._owner])
        await connection.execute(f"LISTEN {ENDED}; LISTEN {CANCELLED}")
        return connection

    async def _listen(self, connection: Connection) -> None:
        while True:
            with suppress(psycopg.OperationalError):
                if connection.closed:
                    await asyncio.sleep(0.5)
                    connection = await self._register()
                    await self._database.pool.check()  # Whatever broke this connection broke the pool's too.
                try:
                    async for notice in connection.notifies():
                        self._heed(notice)
                finally:
                    await connection.close()

    def _heed(self, notice: psycopg.Notify) -> None:
        if notice.channel == CANCELLED:
            self._beat_now.set()
            return
        channel_id = UUID(notice.payload)
        for hold in self.holds.values():
            if hold.turn.log.session.channel_id == channel_id:
                hold.may_be_next.set()

    async def _beat(self, adopt: bool) -> None:
        while True:
            self._beat_now.clear()
            try:
                await self._renew()
                if adopt:
                    for orphan in await TurnLog.adopt_orphans(self._database, self._owner, list(self.holds)):
                        self._hold(orphan)
            except DatabaseError as error:
                log.warning("%s", error)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._beat_now.wait(), _BEAT_SECONDS)

    async def _renew(self) -> None:
        holds = dict(self.holds)
        to_stop = await renew(self._database, self._owner, list(holds)) if holds else {}
        for turn_id, hold in holds.items():
            if to_stop.get(turn_id):
                hold.cancel()
            elif turn_id in to_stop:
                hold.may_be_next.set()  # In case a notice was lost with its connection.
            elif not hold.turn.ended:
                hold.task.cancel()  # It is another's now.
