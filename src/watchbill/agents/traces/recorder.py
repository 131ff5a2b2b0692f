"""Storing traces. Those of all the turns that end within a moment go in one statement, which no reply waits for."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import msgspec
import psycopg

from watchbill.agents.messages import AssistantMessage, ToolResult, TurnEnd
from watchbill.agents.traces.settings import TraceSettings
from watchbill.base.background import in_background
from watchbill.base.errors import WatchbillError
from watchbill.base.redaction import redact
from watchbill.base.text import storable
from watchbill.base.tokens import Tokens

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.turn import Event, Turn

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.25
_LAST_WRITE_SECONDS = 3
_PRUNE_SECONDS = 3600
_LONGEST_TEXT = 2000
_LONGEST_REPLY = 500
_NAMES = frozenset({"model", "provider_id", "purpose", "status", "run_id", "tool_name", "tool_type", "call_id", "code"})
"""Fields that hold no prose, where a pattern for secrets could only go wrong."""
_TYPES = {"fallback": "model_fallback"}

COLUMNS = """
correlation_id, session_id, channel_id, bot_id, client_id, event_type, event_name, count, data, duration_ms, created_at
"""

_INSERT = f"""
INSERT INTO trace_events ({COLUMNS}) SELECT {COLUMNS} FROM jsonb_populate_recordset(NULL::trace_events, %(rows)s::jsonb)
"""

# So that a wrong clock deletes nothing, ages count from the newest turn that is a day old, as with tasks, and nothing
# goes that was stored after a turn that is kept.
_PRUNE = """
WITH ends AS NOT MATERIALIZED (SELECT id, created_at FROM trace_events WHERE event_type = 'turn'), first_kept AS (
    SELECT min(id) AS id FROM ends WHERE created_at > (
        SELECT coalesce(max(created_at) - %(days)s * interval '1 day', '-infinity')
        FROM ends WHERE created_at < now() - interval '1 day'
    )
)
DELETE FROM trace_events WHERE id <= greatest(
    (SELECT max(id) FROM trace_events) - %(most)s, (SELECT max(id) FROM ends WHERE id < (SELECT id FROM first_kept))
)
"""


class Recorder:
    def __init__(self, runtime: "Runtime") -> None:
        self._database = runtime.database
        self._hide = runtime.catalogue.hide_secrets
        self._settings = runtime.settings.section(TraceSettings)
        self._waiting: list[tuple[dict[str, object], list[tuple[float, Event]]]] = []
        self._news = asyncio.Event()
        self._writing = asyncio.Lock()
        self._pruned = float("-inf")

    @asynccontextmanager
    async def recording(self) -> AsyncIterator[None]:
        async with in_background(self._write_as_they_come()):
            try:
                yield
            finally:
                with suppress(TimeoutError):  # A database that is gone must not hold up the exit.
                    async with asyncio.timeout(_LAST_WRITE_SECONDS):
                        await self.flush()

    def note_usage(self, turn: "Turn", purpose: str, answer: AssistantMessage, seconds: float) -> None:
        tokens = answer.usage or Tokens()
        turn.trace(
            "token_usage",
            purpose=purpose,
            model=answer.model,
            provider_id=answer.provider,
            channel_id=turn.log.session.channel_id,
            iteration=sum(isinstance(message, AssistantMessage) for message in turn.messages) + 1,
            prompt_tokens=tokens.total - tokens.output,
            completion_tokens=tokens.output,
            total_tokens=tokens.total,
            cached_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            response_cost=answer.cost_usd,
            duration_ms=round(seconds * 1000),
        )

    def note_end(self, turn: "Turn") -> None:
        _complete_tool_calls(turn)
        end = turn.messages[-1] if turn.messages else None
        turn.trace(
            "turn",
            status=end.status if isinstance(end, TurnEnd) else "interrupted",
            run_id=turn.run_id,
            tool_calls=sum(isinstance(message, ToolResult) for message in turn.messages),
            duration_ms=round((time.monotonic() - turn.began) * 1000),
        )
        self.keep(turn)

    def keep(self, turn: "Turn") -> None:
        """Take over what the turn has noted so far."""
        channel, session = getattr(turn, "channel", None), turn.log.session
        origin: dict[str, object] = {
            "correlation_id": turn.id,
            "session_id": session.id,
            "channel_id": session.channel_id,
            "bot_id": turn.request.bot_id,
            "client_id": channel and channel.client_id,
        }
        self._waiting.append((origin, turn.traces))
        turn.traces = []
        self._news.set()

    async def flush(self) -> None:
        """Store all that waits. A trace is not worth failing for, so one that cannot be stored is dropped."""
        async with self._writing:
            waiting, self._waiting = self._waiting, []
            try:
                if rows := [origin | self._row(when, event) for origin, events in waiting for when, event in events]:
                    await self._database.rows(_INSERT, {"rows": msgspec.json.encode(rows, enc_hook=str).decode()})
                    await self._prune()
            except (WatchbillError, psycopg.DataError, RecursionError) as error:
                log.warning("Some traces were not stored. %s", error)

    async def _write_as_they_come(self) -> None:
        while await self._news.wait():
            await asyncio.sleep(_GATHER_SECONDS)
            self._news.clear()
            await self.flush()

    async def _prune(self) -> None:
        if time.monotonic() - self._pruned > _PRUNE_SECONDS:
            self._pruned = time.monotonic()
            limits = {"most": self._settings.trace_max_events, "days": self._settings.trace_retention_days}
            await self._database.rows(_PRUNE, limits)

    def _row(self, when: float, event: "Event") -> dict[str, object]:
        data = {key: value if key in _NAMES else self._safe(value) for key, value in event.items() if key != "type"}
        kind = "llm_error" if data.get("code") == "llm_error" else _TYPES.get(event["type"], event["type"])
        if kind == "response":
            data |= {"text": data["text"][:_LONGEST_REPLY], "full_length": len(event["text"])}
        return {
            "event_type": kind,
            "event_name": data.get("tool_name") or data.get("purpose") or data.get("code"),
            "count": data.get("count"),
            "duration_ms": data.pop("duration_ms", None),
            "data": data,
            "created_at": datetime.fromtimestamp(when, UTC),
        }

    def _safe(self, value: Any) -> Any:
        """Without the secrets that are known, and those that look like one. Text is cut after that, never before."""
        if isinstance(value, str):
            return redact(self._hide(storable(value))[: 2 * _LONGEST_TEXT])[:_LONGEST_TEXT]
        if isinstance(value, dict):
            return {storable(str(key)): self._safe(inner) for key, inner in value.items()}
        return list(map(self._safe, value)) if isinstance(value, list | tuple) else value


def _complete_tool_calls(turn: "Turn") -> None:
    """A call notes only its id and its time. The rest is in the log, where some servers' ids come more than once."""
    logged: dict[str, list[Event]] = defaultdict(list)
    open_calls: dict[str, Event] = {}
    answers = 0
    for message in turn.messages:
        if isinstance(message, AssistantMessage):
            answers += 1
            for call in message.calls:
                arguments = call.arguments if (parsed := call.parsed()) is None else parsed
                open_calls[call.id] = {"tool_name": call.name, "iteration": answers, "arguments": arguments}
                logged[call.id].append(open_calls[call.id])
        elif isinstance(message, ToolResult) and message.call_id in open_calls:
            open_calls[message.call_id]["error" if message.error else "result"] = message.output
    for _, event in reversed(turn.traces):  # A turn that was taken over has noted only its later calls.
        if event["type"] == "tool_call" and logged[event["call_id"]]:
            event |= logged[event["call_id"]].pop()
