"""Sections: stretches of a conversation that have left the prompt, and can be listed, searched and read."""

from datetime import datetime
from uuid import UUID

import msgspec

from watchbill.agents.channels import Session
from watchbill.agents.database.connection import Database
from watchbill.agents.messages import AssistantMessage, Entry, ToolResult, UserMessage
from watchbill.base.text import one_line


class Summary(msgspec.Struct):
    title: str
    summary: str = ""
    tags: list[str] = []


class Section(Summary, kw_only=True):
    sequence: int
    message_count: int
    period_start: datetime
    period_end: datetime

    def line(self, verbosity: str) -> str:
        parts = [f"#{self.sequence} {self.title} ({self.period_start:%Y-%m-%d})", ", ".join(self.tags)]
        if verbosity != "compact":
            parts.append(self.summary)
        if verbosity == "detailed":
            parts.append(f"{self.message_count} messages, {self.period_start:%H:%M} to {self.period_end:%H:%M} UTC")
        return one_line(" | ".join(filter(None, parts)))


_COLUMNS = ("title", "summary", "tags", "sequence", "message_count", "period_start", "period_end")

# It takes effect only if nobody has archived this stretch meanwhile.
_ADD = """
WITH session AS (
    UPDATE sessions SET archived = %(last)s, watermark = greatest(watermark, %(last)s + 1)
    WHERE id = %(session)s AND archived = %(first)s - 1 RETURNING id
), channel AS (
    UPDATE channels SET sections = sections + 1 WHERE id = %(channel)s AND EXISTS (SELECT FROM session)
    RETURNING id, sections
), section AS (
    INSERT INTO sections SELECT id, sections, %(session)s, %(first)s, %(last)s, %(title)s, %(summary)s, %(tags)s,
        cardinality(%(seqs)s::int[]), %(start)s, %(end)s
    FROM channel RETURNING channel_id, sequence
), lines AS (
    INSERT INTO section_lines SELECT section.*, line.* FROM section, unnest(%(seqs)s::int[], %(texts)s::text[]) AS line
)
SELECT sequence FROM section
"""

# Lines with all of the words come first, then those with some.
_SEARCH = """
SELECT sequence, ts_headline('english', text, anyhow, 'MaxWords=60, MinWords=30, StartSel="", StopSel=""') FROM (
    SELECT sequence, text, anyhow
    FROM section_lines, plainto_tsquery('english', %(words)s) AS every,
        CAST(replace(every::text, '&', '|') AS tsquery) AS anyhow
    WHERE channel_id = %(channel)s AND words @@ anyhow
    ORDER BY words @@ every DESC, ts_rank(words, anyhow) DESC, sequence DESC LIMIT 10
) best
"""

_TOOL_RESULT = """
SELECT coalesce(body #>> '{command,output}', body ->> 'whole', body ->> 'output')
FROM messages JOIN sessions ON sessions.id = session_id
WHERE channel_id = %(channel)s AND body ->> 'call_id' = %(call)s ORDER BY messages.created_at DESC LIMIT 1
"""


def lines_of(entries: list[Entry]) -> dict[int, str]:
    """What was said, by `seq`. Tool results are cut, and name the way to the whole."""
    lines = {}
    for entry in entries:
        match entry.message:
            case UserMessage(text=text):
                lines[entry.seq] = f"[USER]: {text}"
            case AssistantMessage(text=text, calls=calls):
                lines[entry.seq] = " ".join(["[ASSISTANT]:", text, *(f"{c.name}({c.arguments[:200]})" for c in calls)])
            case ToolResult(output=output, call_id=call_id):
                lines[entry.seq] = f"[TOOL]: {output[:200]}" + (f" … (tool:{call_id})" if len(output) > 200 else "")
    return lines


class Sections:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, session: Session, entries: list[Entry], summary: Summary) -> bool:
        """Archive the session's oldest entries that are not yet, and move its watermark past them."""
        lines, first, last = lines_of(entries), entries[0], entries[-1]
        values = msgspec.structs.asdict(summary) | {
            "session": session.id,
            "channel": session.channel_id,
            "first": first.seq,
            "last": last.seq,
            "start": first.time,
            "end": last.time,
            "seqs": list(lines),
            "texts": list(lines.values()),
        }
        return bool(await self._database.rows(_ADD, values))

    async def newest(self, channel_id: UUID, count: int) -> list[Section]:
        """Newest first."""
        rows = await self._database.rows(
            f"SELECT {', '.join(_COLUMNS)} FROM sections WHERE channel_id = %(id)s ORDER BY sequence DESC LIMIT %(n)s",
            {"id": channel_id, "n": count},
        )
        return [Section(**dict(zip(_COLUMNS, row, strict=True))) for row in rows]

    async def text(self, channel_id: UUID, sequence: int) -> str:
        statement = "SELECT text FROM section_lines WHERE channel_id = %(id)s AND sequence = %(n)s ORDER BY seq"
        return "\n".join(text for (text,) in await self._database.rows(statement, {"id": channel_id, "n": sequence}))

    async def search(self, channel_id: UUID, words: str) -> list[str]:
        rows = await self._database.rows(_SEARCH, {"channel": channel_id, "words": words})
        return [f"#{sequence} {text}" for sequence, text in rows]

    async def tool_result(self, channel_id: UUID, call_id: str) -> str:
        """All that a tool answered, however little of it the model was shown."""
        rows = await self._database.rows(_TOOL_RESULT, {"channel": channel_id, "call": call_id})
        return rows[0][0] if rows else ""
