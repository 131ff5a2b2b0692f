"""Calls that wait for a person. They are rows, so any process can decide one, and a restart loses none."""

import asyncio
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID, uuid5

import msgspec

from watchbill.agents.database.connection import Database, Row
from watchbill.agents.database.notices import Notices, notify
from watchbill.agents.messages import ToolCall
from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.base.text import load_json, map_strings

if TYPE_CHECKING:
    from watchbill.agents.turns.turn import Turn

ApprovalStatus = Literal["pending", "approved", "denied", "expired"]


class Approval(msgspec.Struct):
    id: UUID
    correlation_id: UUID
    channel_id: UUID
    bot_id: str
    tool_name: str
    reason: str
    status: ApprovalStatus
    created_at: datetime
    expires_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    arguments: dict[str, Any]


_DECIDED = "approval_decided"
_COLUMNS = (
    "id, turn_id, channel_id, bot_id, tool_name, reason, status, created_at, expires_at, decided_by, decided_at,"
    " arguments"
)

# The time allowed begins again with each owner of the turn, since nobody could decide while no server was up.
_OPEN = """
INSERT INTO approvals (id, turn_id, channel_id, bot_id, tool_name, arguments, reason, expires_at)
SELECT %(id)s, %(turn)s, %(channel)s, %(bot)s, %(tool)s, %(arguments)s, %(reason)s, now() + %(seconds)s * interval '1s'
ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at RETURNING status, reason
"""

_DECIDE = f"""
UPDATE approvals SET status = %(status)s, decided_by = %(by)s, decided_at = now()
WHERE id = %(id)s AND status = 'pending' RETURNING {_COLUMNS}, {notify(_DECIDED, "id")}
"""

_RECENT = f"""
SELECT {_COLUMNS} FROM approvals WHERE status = coalesce(%(status)s, status) AND bot_id = coalesce(%(bot)s, bot_id)
ORDER BY created_at DESC LIMIT %(limit)s
"""


def _approval(row: Row) -> Approval:
    return Approval(*row[:11], load_json(row[11]))  # type: ignore[call-arg]


def _next_id(turn: "Turn") -> UUID:
    """Of the approval for the turn's first unanswered call. A model may use one call id twice, so a place names it."""
    return uuid5(turn.id, str(turn.last_seq))


class Approvals:
    def __init__(self, database: Database, notices: Notices) -> None:
        self._rows = database.rows
        self._notices = notices

    async def recent(
        self, *, status: ApprovalStatus | None = None, bot_id: str | None = None, limit: int = 100
    ) -> list[Approval]:
        """Newest first."""
        return list(map(_approval, await self._rows(_RECENT, {"status": status, "bot": bot_id, "limit": limit})))

    async def get(self, approval_id: UUID) -> Approval:
        if rows := await self._rows(f"SELECT {_COLUMNS} FROM approvals WHERE id = %(id)s", {"id": approval_id}):
            return _approval(rows[0])
        raise NotFoundError(f"There is no approval {approval_id}.", "`watchbill approvals` lists them.")

    async def decide(self, approval_id: UUID, *, approved: bool, decided_by: str) -> Approval:
        """Only the first decision counts, whichever process makes it."""
        values = {"id": approval_id, "status": "approved" if approved else "denied", "by": decided_by}
        if rows := await self._rows(_DECIDE, values):
            return _approval(rows[0])
        raise ConflictError(f"This approval is already {(await self.get(approval_id)).status}.")

    async def ask(self, turn: "Turn", call: ToolCall, reason: str, seconds: float) -> ApprovalStatus:
        """Hold the turn's first unanswered call until it is decided. An approved one must then be run."""
        approval_id, hide = _next_id(turn), turn.runtime.catalogue.hide_secrets
        arguments = msgspec.json.encode(map_strings(hide, call.parsed())).decode()
        place = {"id": approval_id, "turn": turn.id, "channel": turn.channel.id, "bot": turn.bot.id}
        asked = {"tool": call.name, "arguments": arguments, "reason": reason, "seconds": seconds}
        [(status, reason)] = await self._rows(_OPEN, place | asked)
        if status == "pending":
            turn.emit("approval_request", approval_id=approval_id, tool=call.name, arguments=arguments, reason=reason)
            turn.runtime.integrations.announce_approval(turn, str(approval_id), call, reason)
        verdict = await self._wait(approval_id, seconds)
        turn.emit("approval_resolved", approval_id=approval_id, tool=call.name, verdict=verdict)
        use = "UPDATE approvals SET used = true WHERE id = %(id)s AND NOT used RETURNING 1"
        if verdict == "approved" and not await self._rows(use, {"id": approval_id}):
            raise ConflictError("Another process has run this call.", "Check its effect before you repeat it.")
        return verdict

    async def is_holding(self, turn: "Turn") -> bool:
        """Whether an approval has so far kept the turn's first unanswered call from running."""
        return bool(await self._rows("SELECT 1 FROM approvals WHERE id = %(id)s AND NOT used", {"id": _next_id(turn)}))

    async def withdraw(self, turn: "Turn") -> None:
        """Nothing waits for the turn's pending approval any more."""
        statement = "UPDATE approvals SET status = 'expired' WHERE turn_id = %(turn)s AND status = 'pending'"
        await self._rows(statement, {"turn": turn.id})

    async def _wait(self, approval_id: UUID, seconds: float) -> ApprovalStatus:
        async def verdict() -> ApprovalStatus | None:
            status = (await self.get(approval_id)).status
            return None if status == "pending" else status

        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self._notices.until(_DECIDED, str(approval_id), verdict)
        await self._rows(_DECIDE, {"id": approval_id, "status": "expired", "by": None})
        return (await self.get(approval_id)).status
