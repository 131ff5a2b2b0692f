"""A turn in progress: what tools and seams work with, and what a caller watches."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import UUID

from watchbill.agents.bots import Bot
from watchbill.agents.messages import AssistantMessage, Entry, Message, ToolCall, ToolResult, TurnEnd
from watchbill.agents.providers.model import Model
from watchbill.agents.seams import Seams
from watchbill.agents.settings import Settings
from watchbill.agents.tools.workspace import Workspace
from watchbill.agents.turns.log import TurnLog, storable_copy
from watchbill.base.errors import ConflictError, WatchbillError

Event = dict[str, Any]
"""One line of the chat stream: a `type`, the `session_id`, and that type's fields."""


class TurnCancelledError(ConflictError):
    def __init__(self) -> None:
        super().__init__("The turn was cancelled.")


@dataclass(frozen=True)
class Reply:
    text: str
    tools_used: list[str]


class Turn:
    # Set when the turn begins to play.
    bot: Bot
    workspace: Workspace
    model: Model

    def __init__(self, log: TurnLog, settings: Settings, seams: Seams) -> None:
        self.log = log
        self.settings = settings
        self.seams = seams
        self.request = log.request
        self.earlier: list[Entry] = []
        """The session's earlier turns, from its watermark on."""
        self.messages: list[Message] = []
        """This turn's own, as stored."""
        self.last_seq = 0
        self.ended = False
        """Its end is stored, or on its way to the database."""
        self._events: list[Event] = []
        self._news = asyncio.Event()
        self._outcome: Reply | WatchbillError | None = None

    @property
    def id(self) -> UUID:
        return self.log.id

    @property
    def session_id(self) -> UUID:
        return self.log.session.id

    @property
    def transcript(self) -> Path:
        return self.log.transcript.path

    @property
    def first_seq(self) -> int:
        return self.last_seq - len(self.messages) + 1

    def load(self, window: list[Entry]) -> None:
        self.earlier = [entry for entry in window if entry.turn != self.id]
        self.messages = [entry.message for entry in window if entry.turn == self.id]
        self.last_seq = window[-1].seq if window else 0

    async def append(self, *messages: Message) -> None:
        """Store messages. They are in the log and the transcript when this returns."""
        stored = [storable_copy(message) for message in messages]
        self.ended = isinstance(stored[-1], TurnEnd)
        await self.log.append(self.last_seq, stored)
        self.messages += stored
        self.last_seq += len(stored)

    def unanswered_calls(self) -> list[ToolCall]:
        answered = 0
        for message in reversed(self.messages):
            if isinstance(message, AssistantMessage):
                return message.calls[answered:]
            answered += isinstance(message, ToolResult)
        return []

    def emit(self, type: str, **fields: object) -> None:
        self._events.append({"type": type, **fields, "session_id": self.session_id})
        self._news.set()

    def finish(self, outcome: Reply | WatchbillError) -> None:
        self._outcome = outcome
        self._news.set()

    async def events(self, *, silence: float | None = None) -> AsyncIterator[list[Event]]:
        """Every event from the turn's start, in batches of whatever is new. `silence` seconds give an empty batch."""
        seen = 0
        while seen < len(self._events) or self._outcome is None:
            if seen == len(self._events):
                self._news.clear()
                try:
                    async with asyncio.timeout(silence):
                        await self._news.wait()
                except TimeoutError:
                    yield []
            if batch := self._events[seen:]:
                seen += len(batch)
                yield batch

    async def reply(self) -> Reply:
        """Wait for the end, and raise what made the turn fail."""
        async for _ in self.events():
            pass
        if isinstance(self._outcome, Reply):
            return self._outcome
        assert self._outcome
        raise self._outcome
