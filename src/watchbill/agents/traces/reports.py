"""Reading traces: turns, one turn's events, tool calls, and what was spent."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, LiteralString
from uuid import UUID

from watchbill.agents.database.connection import Row
from watchbill.agents.traces.recorder import COLUMNS
from watchbill.base.errors import NotFoundError
from watchbill.base.text import storable

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime


@dataclass
class TraceFilter:
    bot_id: str | None = None
    channel_id: UUID | None = None
    session_id: UUID | None = None
    correlation_id: UUID | None = None
    after: datetime | None = None
    before: datetime | None = None


@dataclass
class TraceEvent:
    correlation_id: UUID
    session_id: UUID
    channel_id: UUID
    bot_id: str
    client_id: str | None
    event_type: str
    event_name: str | None
    count: int | None
    data: dict[str, Any]
    duration_ms: int | None
    created_at: datetime


@dataclass
class Usage:
    """`cost_usd` sums the calls whose price is known, and is null if there is none."""

    calls: int
    unpriced_calls: int
    tokens: dict[str, int]
    cost_usd: float | None


@dataclass
class Trace:
    correlation_id: UUID
    session_id: UUID
    bot_id: str
    usage: Usage
    events: list[TraceEvent]


@dataclass
class TracedTurn:
    correlation_id: UUID
    session_id: UUID
    channel_id: UUID
    bot_id: str
    status: str
    tool_calls: int
    duration_ms: int
    created_at: datetime
    usage: Usage


@dataclass
class TracedCall:
    correlation_id: UUID
    session_id: UUID
    bot_id: str
    created_at: datetime
    duration_ms: int | None
    tool_name: str
    tool_type: str | None
    """Null for a tool that does not exist."""
    server_name: str | None
    iteration: int
    arguments: Any
    result: str | None
    error: str | None


@dataclass
class UsageSummary:
    total: Usage
    by_model: dict[str, Usage] = field(default_factory=dict)
    by_provider: dict[str, Usage] = field(default_factory=dict)
    by_bot: dict[str, Usage] = field(default_factory=dict)
    by_day: dict[str, Usage] = field(default_factory=dict)
    """Days are UTC's."""


_WHOSE = """
(%(bot_id)s::text IS NULL OR bot_id = %(bot_id)s) AND (%(channel_id)s::uuid IS NULL OR channel_id = %(channel_id)s)
"""

_FILTER = f"""
{_WHOSE} AND (%(session_id)s::uuid IS NULL OR session_id = %(session_id)s)
AND (%(correlation_id)s::uuid IS NULL OR correlation_id = %(correlation_id)s)
AND created_at >= coalesce(%(after)s::timestamptz, '-infinity')
AND created_at < coalesce(%(before)s::timestamptz, 'infinity')
"""

_SUMS = """
sum(calls), sum(priced_calls), sum(cost), sum(prompt_tokens), sum(completion_tokens), sum(cached_tokens),
sum(cache_write_tokens)
"""

_TURNS = f"""
SELECT correlation_id, session_id, channel_id, bot_id, data ->> 'status', (data -> 'tool_calls')::int, duration_ms,
    created_at, usage.*
FROM (
    SELECT * FROM trace_events WHERE event_type = 'turn' AND {_FILTER} ORDER BY created_at DESC LIMIT %(limit)s
) turn, LATERAL (
    SELECT {_SUMS} FROM trace_events event, usage_of(event.created_at, event.channel_id, event.bot_id, event.data)
    WHERE correlation_id = turn.correlation_id AND event_type = 'token_usage'
) usage ORDER BY created_at DESC
"""

_TOOL_CALLS = f"""
SELECT correlation_id, session_id, bot_id, created_at, duration_ms, event_name, data ->> 'tool_type',
    data ->> 'server_name', (data -> 'iteration')::int, data -> 'arguments', data ->> 'result', data ->> 'error'
FROM trace_events
WHERE event_type = 'tool_call' AND (%(tool)s::text IS NULL OR event_name = %(tool)s) AND {_FILTER}
ORDER BY created_at DESC LIMIT %(limit)s
"""

# Whole days come from their sums, and the hours before and after them from the events. The sums know no sessions.
_FIRST_DAY = """CASE WHEN coalesce(%(session_id)s::uuid, %(correlation_id)s::uuid) IS NULL
    THEN coalesce(date_trunc('day', %(after)s::timestamptz + '23:59:59.999999'), '-infinity') ELSE 'infinity' END"""
_END_DAY = "coalesce(date_trunc('day', %(before)s::timestamptz), 'infinity')"

_SUMMARY = f"""
SELECT model, provider, bot_id, day::text, {_SUMS} FROM (
    SELECT * FROM usage_days WHERE day >= {_FIRST_DAY} AND day < {_END_DAY} AND {_WHOSE}
    UNION ALL
    SELECT usage.* FROM (
        SELECT * FROM trace_events
        WHERE event_type = 'token_usage' AND {_FILTER} AND (created_at < {_FIRST_DAY} OR created_at >= {_END_DAY})
    ) event, usage_of(created_at, event.channel_id, event.bot_id, data) usage
) parts GROUP BY GROUPING SETS ((), model, provider, bot_id, day) ORDER BY model, provider, bot_id, day
"""


class TraceReports:
    """Each first stores what this process has not yet, so a turn is there as soon as its reply is."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime

    async def turns(self, among: TraceFilter | None = None, limit: int = 100) -> list[TracedTurn]:
        """Newest first."""
        rows = await self._rows(_TURNS, among, limit=limit)
        return [TracedTurn(*row[:8], _usage(row[8:])) for row in rows]  # type: ignore[call-arg]

    async def trace(self, correlation_id: UUID) -> Trace:
        among = TraceFilter(correlation_id=correlation_id)
        statement = f"SELECT {COLUMNS} FROM trace_events WHERE correlation_id = %(correlation_id)s ORDER BY id"
        if not (events := [TraceEvent(*row) for row in await self._rows(statement, among)]):
            raise NotFoundError(f"There is no trace {correlation_id}.", "A turn has one from its end until it expires.")
        return Trace(correlation_id, events[0].session_id, events[0].bot_id, (await self.usage(among)).total, events)

    async def tool_calls(
        self, among: TraceFilter | None = None, tool_name: str | None = None, limit: int = 100
    ) -> list[TracedCall]:
        """Newest first."""
        return [TracedCall(*row) for row in await self._rows(_TOOL_CALLS, among, tool=tool_name, limit=limit)]

    async def usage(self, among: TraceFilter | None = None) -> UsageSummary:
        *groups, total = await self._rows(_SUMMARY, among)
        by = [{row[index]: _usage(row[4:]) for row in groups if row[index] is not None} for index in range(4)]
        return UsageSummary(_usage(total[4:]), *by)

    async def _rows(self, statement: LiteralString, among: TraceFilter | None, **more: object) -> list[Row]:
        await self._runtime.traces.flush()
        values = vars(among or TraceFilter()) | more
        return await self._runtime.database.rows(
            statement, {key: storable(value) if isinstance(value, str) else value for key, value in values.items()}
        )


def _usage(sums: Row) -> Usage:
    calls, priced, _, prompt, output, read, written = (int(number or 0) for number in sums)
    tokens = {"input": prompt - read - written, "output": output, "cache_read": read, "cache_write": written}
    return Usage(calls, calls - priced, tokens | {"total": prompt + output}, float(sums[2]) if priced else None)
