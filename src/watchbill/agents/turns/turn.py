"""A turn in progress: what tools and seams work with, and what a caller watches."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.channels import Channel
from watchbill.agents.database.connection import DatabaseError, despite_outages
from watchbill.agents.folders import Folders
from watchbill.agents.messages import AssistantMessage, Message, ToolCall, ToolResult, TurnEnd, UserMessage
from watchbill.agents.providers.model import Model
from watchbill.agents.tools.workspace import Workspace
from watchbill.agents.turns.log import TurnLog, storable_copy
from watchbill.agents.turns.request import TurnRequest
from watchbill.agents.window import Window
from watchbill.base.background import wait_at_most
from watchbill.base.errors import ConflictError, WatchbillError

if TYPE_CHECKING:
    from watchbill.agents.context.draft import Draft
    from watchbill.agents.runtime import Runtime

T = TypeVar("T")

Event = dict[str, Any]
"""One line of the chat stream: a `type`, the `session_id`, and that type's fields."""

_NOT_TRACED = frozenset({"text_delta", "thinking", "thinking_content", "model_pull", "tool_start", "tool_result"})


class TurnCancelledError(ConflictError):
    def __init__(self) -> None:
        super().__init__("The turn was cancelled.")


@dataclass(frozen=True)
class Reply:
    text: str
    tools_used: list[str]


class Turn:
    # Each is set as the turn gets that far.
    channel: Channel
    window: Window
    bot: Bot
    folders: Folders
    workspace: Workspace
    model: Model
    draft: "Draft"

    def __init__(self, log: TurnLog, runtime: "Runtime") -> None:
        self.log = log
        self.runtime = runtime
        self.settings = runtime.settings
        self.seams = runtime.seams
        self.request: TurnRequest = log.request
        self.messages: list[Message] = []
        """This turn's own, as stored."""
        self.last_seq = 0
        self.ended = False
        """Its end is stored, or on its way to the database."""
        self.compacting = False
        self.began = time.monotonic()
        self.model_reason = ""
        """Why a seam chose its model."""
        self.heard = ""
        """The words of the user's audio."""
        self.traces: list[tuple[float, Event]] = []
        self._events: list[Event] = []
        self._news = asyncio.Event()
        self._outcome: Reply | WatchbillError | None = None

    @property
    def text(self) -> str:
        """What the user said."""
        return self.request.text

    @property
    def run_id(self) -> str:
        """Of the attempt in progress."""
        later = (message.attempt for message in reversed(self.messages) if isinstance(message, UserMessage))
        return next(later, "") or str(self.request.attempt_id or self.id)

    @property
    def client_actions(self) -> list[Any]:
        return [it.client_action for it in self.messages if isinstance(it, ToolResult) and it.client_action]

    @property
    def finished(self) -> bool:
        return self._outcome is not None

    @property
    def id(self) -> UUID:
        return self.log.id

    @property
    def session_id(self) -> UUID:
        return self.log.session.id

    @property
    def transcript(self) -> Path:
        """Raises if the file could not be kept up with the log, since a verdict on it might then be wrong."""
        if problem := self.log.transcript.problem:
            raise problem
        return self.log.transcript.path

    @property
    def first_seq(self) -> int:
        return self.last_seq - len(self.messages) + 1

    def load(self, window: Window) -> None:
        self.window = window
        self.messages = [entry.message for entry in window.entries if entry.turn == self.id]
        self.last_seq = window.entries[-1].seq if window.entries else window.watermark - 1

    async def append(self, *messages: Message) -> None:
        """Store messages. They may be a paid answer or a call's only result, so they outwait an outage."""
        stored = [storable_copy(message) for message in messages]
        self.ended = isinstance(stored[-1], TurnEnd)
        await self.despite_outages(partial(self.log.append, self.last_seq, datetime.now(UTC), stored))
        self.messages += stored
        self.last_seq += len(stored)

    async def despite_outages(self, work: Callable[[], Awaitable[T]]) -> T:
        """The turn waits for as long as it takes, but whoever watches it is let go when that is long."""

        def let_go(error: DatabaseError) -> None:
            if not self.finished:
                error.next_step += " The turn then goes on, in the channel's history."
                self.emit("error", code="turn_error", message=str(error))
                self.finish(error)

        return await despite_outages(work, let_go)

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
        if type not in _NOT_TRACED:
            self.trace(type, **fields)

    def hear(self, words: str) -> None:
        if not self.heard:
            self.heard = words
            self.emit("transcript", text=words)

    def trace(self, type: str, **fields: object) -> None:
        """Note something for the turn's trace alone."""
        self.traces.append((time.time(), {"type": type, **fields}))

    def finish(self, outcome: Reply | WatchbillError) -> None:
        self._outcome = outcome
        self._news.set()

    async def events(self, *, silence: float | None = None) -> AsyncIterator[list[Event]]:
        """Every event from the turn's start, in batches of whatever is new. `silence` seconds give an empty batch."""
        seen = 0
        while seen < len(self._events) or self._outcome is None:
            if seen == len(self._events):
                self._news.clear()
                if not await wait_at_most(self._news, silence):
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
