"""The other members as this node sees them. It asks each for news twice a second."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from http import HTTPStatus

import msgspec
from msgspec.structs import replace

from watchbill.base.errors import WatchbillError
from watchbill.base.node_key import key_id
from watchbill.fleet.errors import ApiError, BrokenAnswerError, NotAMemberError, SilenceError, UpstreamError
from watchbill.fleet.nodes.certificates import client_context
from watchbill.fleet.nodes.roster import Member, Roster, learn, read_roster, roster_path
from watchbill.fleet.placement.picture import Node, Offer
from watchbill.fleet.runtimes.call import RUN_ID_HEADER, Call
from watchbill.fleet.runtimes.upstream import Answer, Connections, Upstream

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_SILENT_SECONDS = 1.5
"""After this, new requests prefer any other node."""
_LOST_SECONDS = 5
"""After this, the requests that it has are given up. A machine that loses power closes no connection."""


class News(msgspec.Struct):
    roster: Roster
    node: Node


class Peer:
    def __init__(self, member: Member, http: Connections) -> None:
        self.member = member
        tls = client_context(member.certificate)
        self._upstream = Upstream(http, f"The node {member.name}", f"https://{member.address}/v1", tls=tls)
        self._node = Node(key_id=member.key_id, name=member.name, state="unreachable")
        self._heard_at = self._asked_at = -math.inf
        self._failure: WatchbillError | None = None
        self._polling: asyncio.Task[None] | None = None
        self._sent: Counter[str] = Counter()
        self._under_way: set[asyncio.Timeout] = set()

    def node(self) -> Node:
        """Its last word, with the requests that we have sent it since."""
        offers = [replace(one, requests=max(one.requests, self._sent[one.model])) for one in self._node.offers]
        node = replace(self._node, address=self.member.address, offers=offers)
        if self._failure and self._failure.http_status == HTTPStatus.FORBIDDEN:
            return replace(node, state="refused", error=self._failure.cause, offers=[])
        if self._failure or self._silence() > _SILENT_SECONDS:
            return replace(node, state="unreachable", error=(self._failure or self._silent_error()).cause)
        return node

    def is_silent(self) -> bool:
        """Whether it has left a poll unanswered for long. One that refuses the connection does so at once."""
        is_overdue = self._polling and not self._polling.done() and time.monotonic() - self._asked_at > _SILENT_SECONDS
        return bool(is_overdue) or isinstance(self._failure, SilenceError)

    def poll(self, roster: Roster) -> asyncio.Task[None]:
        if self._polling is None or self._polling.done():
            self._polling, self._asked_at = asyncio.create_task(self._poll(roster)), time.monotonic()
        return self._polling

    def close(self) -> None:
        if self._polling:
            self._polling.cancel()

    def give_up(self) -> None:
        while self._under_way:
            self._under_way.pop().reschedule(0)

    async def exchange(self, roster: Roster) -> News:
        return await self._upstream.ask("/exchange", News, roster, seconds=_LOST_SECONDS)

    @asynccontextmanager
    async def open(self, offer: Offer, call: Call) -> AsyncIterator[Answer]:
        if self._failure and self._silence() > _LOST_SECONDS:
            raise UpstreamError(self._failure.cause, self._failure.next_step)
        body, headers = call.body_for(offer), {RUN_ID_HEADER: call.run_id}
        self._sent[offer.model] += 1
        try:
            async with asyncio.timeout(None) as deadline:
                self._under_way.add(deadline)
                async with self._upstream.call(call.path, body, headers) as answer:
                    yield answer
        except ApiError as error:
            if error.code == NotAMemberError.code:
                raise UpstreamError(f"{self._upstream.label} no longer takes this node's requests.") from error
            raise
        except TimeoutError:
            raise BrokenAnswerError.broke_off(self._upstream.label) from None
        finally:
            self._under_way.discard(deadline)
            self._sent[offer.model] -= 1

    async def _poll(self, roster: Roster) -> None:
        try:
            news = await self.exchange(roster)
            if news.roster != roster:
                learn(news.roster)
        except WatchbillError as error:
            if self._node.last_seen_at and not self._failure:
                log.info("%s", error.cause)
            self._failure = error
            if self._silence() > _LOST_SECONDS:
                self.give_up()
        else:
            if self._failure:
                log.info("%s answers.", self._upstream.label)
            self._node = replace(news.node, key_id=self.member.key_id, last_seen_at=datetime.now(UTC))
            self._heard_at, self._failure = time.monotonic(), None

    def _silence(self) -> float:
        return time.monotonic() - self._heard_at

    def _silent_error(self) -> WatchbillError:
        return UpstreamError(f"{self._upstream.label} does not answer at {self.member.address}.")


class Peers:
    """Follows the roster's file, so that a removal by any process holds from the next request on."""

    def __init__(self, http: Connections) -> None:
        self._http = http
        self._key_id = key_id()
        self._path = roster_path()
        self._peers: dict[str, Peer] = {}

    def __getitem__(self, key: str) -> Peer:
        if key not in self._peers:
            raise UpstreamError("The node has just left the fleet.")
        return self._peers[key]

    def roster(self) -> Roster:
        return read_roster(self._path)

    def nodes(self) -> list[Node]:
        return [peer.node() for peer in self._current()]

    def callers(self) -> list[Member]:
        """The members that have no peer port."""
        return [member for member in self._others() if not member.address]

    async def refresh(self) -> None:
        """Ask every peer now, and wait for those that are prompt. One that is known to be silent is not."""
        if awaited := [poll for peer, poll in self._poll_all().items() if not peer.is_silent()]:
            await asyncio.wait(awaited, timeout=_SILENT_SECONDS)

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                self._poll_all()
            except (WatchbillError, OSError) as error:  # Requests report it, and `Fleet.keep_fresh` logs it.
                log.debug("%s", error)

    async def tell(self, roster: Roster) -> list[tuple[str, bool]]:
        """Give the name of each, and whether it heard."""
        peers = self._current()
        results = await asyncio.gather(*(peer.exchange(roster) for peer in peers), return_exceptions=True)
        return [(peer.member.name, isinstance(result, News)) for peer, result in zip(peers, results, strict=True)]

    def close(self) -> None:
        for peer in self._peers.values():
            peer.close()

    def _poll_all(self) -> dict[Peer, asyncio.Task[None]]:
        return {peer: peer.poll(self.roster()) for peer in self._current()}

    def _others(self) -> list[Member]:
        return [member for member in self.roster().present() if member.key_id != self._key_id]

    def _current(self) -> list[Peer]:
        members = {member.key_id: member for member in self._others() if member.address}
        for key, peer in list(self._peers.items()):
            if peer.member != members.get(key):
                self._peers.pop(key).close()
                peer.give_up()
        for key in members.keys() - self._peers.keys():
            self._peers[key] = Peer(members[key], self._http)
        return [self._peers[key] for key in members]
