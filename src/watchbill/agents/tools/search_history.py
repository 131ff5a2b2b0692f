"""The `search_history` tool."""

from datetime import datetime, time, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from watchbill.agents.messages import ToolResult
from watchbill.agents.tools.tool import Tool, always, as_json
from watchbill.agents.turns.turn import Turn

_SEARCH = """
SELECT body ->> 'type', messages.created_at, substr(text, greatest(1, place - 200), 600)
FROM messages JOIN sessions ON sessions.id = session_id, CAST(body ->> 'text' AS text) AS text,
    strpos(lower(text), lower(%(first)s)) AS place
WHERE channel_id = %(channel)s AND turn_id <> %(turn)s AND text <> '' AND body ->> 'type' = ANY(%(roles)s)
    AND NOT EXISTS (SELECT FROM unnest(%(words)s::text[]) AS word WHERE strpos(lower(text), lower(word)) = 0)
    AND messages.created_at >= coalesce(%(start)s, '-infinity'::timestamptz)
    AND messages.created_at < coalesce(%(end)s, 'infinity'::timestamptz)
ORDER BY messages.created_at DESC, seq DESC LIMIT %(limit)s
"""


class SearchHistory(BaseModel, coerce_numbers_to_str=True):
    """Search this channel's earlier messages, in all its sessions, by words and by date. Newest first."""

    query: str | None = Field(None, description="Words that must all be in a message")
    start_date: datetime | None = Field(None, description="YYYY-MM-DD, or an ISO time")
    end_date: datetime | None = Field(None, description="The last day, or an ISO time")
    role: Literal["user", "assistant", "all"] | None = None
    limit: int | None = Field(None, ge=1, le=100, description="20 by default")


async def _run(turn: Turn, given: SearchHistory) -> ToolResult:
    zone, words, end = turn.settings.timezone, (given.query or "").split(), given.end_date
    if end and end.time() == time.min:
        end += timedelta(days=1)
    start, end = (at and at.replace(tzinfo=at.tzinfo or zone).astimezone() for at in (given.start_date, end))
    values = {
        "channel": turn.channel.id,
        "turn": turn.id,
        "roles": ["user", "assistant"] if given.role in (None, "all") else [given.role],
        "words": words,
        "first": words[0] if words else "",
        "start": start,
        "end": end,
        "limit": given.limit or 20,
    }
    found = [
        {"role": role, "time": at.astimezone(zone).isoformat(timespec="minutes"), "content": text}
        for role, at, text in await turn.runtime.database.rows(_SEARCH, values)
    ]
    return ToolResult(as_json(messages=found))


TOOLS = [Tool.typed("search_history", SearchHistory, _run, parallel=always)]
