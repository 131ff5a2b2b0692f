"""A turn, as a chat completion: whole, or in chunks."""

import time
from collections.abc import AsyncIterator

from watchbill.agents.compatible.histories import History
from watchbill.agents.messages import AssistantMessage
from watchbill.agents.providers.model import Json
from watchbill.agents.routes.wire import KEEPALIVE_SECONDS
from watchbill.agents.turns.log import request_cancel
from watchbill.agents.turns.turn import Event, Turn
from watchbill.base.tokens import Tokens


class Completion:
    def __init__(self, turn: Turn, history: History) -> None:
        self.turn = turn
        self._history = history
        self._created = int(time.time())

    async def whole(self) -> Json:
        text = (await self.turn.reply()).text
        await self._remember(text)
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": self._finish_reason()}
        return self._object("chat.completion", choices=[choice], usage=self._usage())

    async def chunks(self, *, with_usage: bool) -> AsyncIterator[list[Json]]:
        """In batches. The first comes only with something to show, or after a silence, which gives an empty one."""
        text, role = _Text(), {"role": "assistant"}
        async for events in self.turn.events(silence=KEEPALIVE_SECONDS):
            deltas = [delta for event in events if (delta := _delta(event, text))]
            if deltas:
                deltas[0], role = role | deltas[0], {}
            if deltas or not events:
                yield [self._chunk(delta) for delta in deltas]
        await self.turn.reply()
        await self._remember(text.sent)
        usage = [self._object("chat.completion.chunk", choices=[], usage=self._usage())] if with_usage else []
        yield [self._chunk(role, self._finish_reason()), *usage]

    async def stop(self) -> None:
        """These clients have no way to cancel but to hang up."""
        if not self.turn.finished:
            await request_cancel(self.turn.runtime.database, self.turn.id)

    async def _remember(self, text: str) -> None:
        await self._history.remember(self.turn.runtime, self.turn.log.session.channel_id, text)

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._object("chat.completion.chunk", choices=[choice])

    def _object(self, kind: str, **fields: object) -> Json:
        bot = self.turn.request.bot_id
        return {"id": f"chatcmpl-{self.turn.id}", "object": kind, "created": self._created, "model": bot, **fields}

    def _answers(self) -> list[AssistantMessage]:
        return [message for message in self.turn.messages if isinstance(message, AssistantMessage)]

    def _finish_reason(self) -> str:
        return "length" if self._answers()[-1].cut_off else "stop"

    def _usage(self) -> Json:
        tokens = sum((answer.usage for answer in self._answers() if answer.usage), Tokens())
        return {
            "prompt_tokens": tokens.total - tokens.output,
            "completion_tokens": tokens.output,
            "total_tokens": tokens.total,
            "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
        }


class _Text:
    """What the client is sent. None of it can be taken back, so a call that is tried again adds only what differs."""

    def __init__(self) -> None:
        self.sent = ""
        self._shown = self._written = ""
        """Of the present call: what the client has, and what the model has written in this try."""

    def begin_call(self) -> None:
        self._shown = self._written = ""

    def try_again(self) -> None:
        self._written = ""

    def add(self, piece: str) -> str:
        self._written += piece
        if self._shown.startswith(self._written):
            return ""
        if self._shown and self._written.startswith(self._shown):
            new = self._written[len(self._shown) :]
        else:
            new = f"\n\n{self._written}" if self.sent else self._written
        self._shown = self._written
        self.sent += new
        return new


def _delta(event: Event, text: _Text) -> Json | None:
    match event:
        case {"type": "text_delta", "delta": piece} if new := text.add(piece):
            return {"content": new}
        case {"type": "thinking", "delta": piece}:
            return {"reasoning_content": piece}
        case {"type": "approval_request", "tool": tool, "approval_id": approval}:
            return {"reasoning_content": f"\nWaiting for approval {approval}, to run {tool}.\n"}
        case {"type": "tool_start" | "sent_back"}:
            text.begin_call()
        case {"type": "llm_retry" | "llm_fallback"}:
            text.try_again()
    return None
