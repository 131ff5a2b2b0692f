"""This node and its peers together."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from watchbill.base.errors import WatchbillError
from watchbill.fleet.node import LocalNode
from watchbill.fleet.nodes.peers import Peers
from watchbill.fleet.placement.picture import Node, Picture
from watchbill.fleet.profile import machine_profile
from watchbill.fleet.runtimes.upstream import Connections
from watchbill.fleet.settings import Settings

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 10


@dataclass(frozen=True)
class Fleet:
    local: LocalNode
    peers: Peers

    async def refresh(self, *, patient: bool = False) -> None:
        """Unless it is patient, it does not wait for the servers and nodes that were silent the last time."""
        await asyncio.gather(self.local.recall(), self.local.attached.refresh(patient=patient), self.peers.refresh())

    async def keep_fresh(self) -> None:
        while True:
            try:
                await self.refresh(patient=True)
            except (WatchbillError, OSError) as error:
                log.warning("%s", error)
            await asyncio.sleep(_REFRESH_SECONDS)

    def picture(self, *, serving: bool = True) -> Picture:
        us = self.peers.roster().entry(self.local.profile.key_id)
        callers = [Node(key_id=one.key_id, name=one.name, state="client") for one in self.peers.callers()]
        nodes = [replace(self.local.node(), address=us and us.address), *self.peers.nodes(), *callers]
        return Picture(1, datetime.now(UTC), serving, nodes)


@asynccontextmanager
async def open_fleet(settings: Settings) -> AsyncIterator[Fleet]:
    async with Connections() as http:
        fleet = Fleet(LocalNode(settings, machine_profile(settings), http), Peers(http))
        try:
            yield fleet
        finally:
            fleet.peers.close()
            await fleet.local.engines.close()
