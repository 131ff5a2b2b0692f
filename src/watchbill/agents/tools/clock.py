"""The tools that tell the time."""

from datetime import UTC, datetime

from pydantic import BaseModel

from watchbill.agents.messages import ToolResult
from watchbill.agents.tools.tool import Tool, always
from watchbill.agents.turns.turn import Turn

_FORMAT = "%A %Y-%m-%d %H:%M:%S %Z (%z)"


class GetCurrentTime(BaseModel):
    """Get the date and time in UTC."""


async def _utc(turn: Turn, given: GetCurrentTime) -> ToolResult:
    return ToolResult(datetime.now(UTC).strftime(_FORMAT))


class GetCurrentLocalTime(BaseModel):
    """Get the date and time in the user's time zone."""


async def _local(turn: Turn, given: GetCurrentLocalTime) -> ToolResult:
    return ToolResult(datetime.now(UTC).astimezone(turn.settings.timezone).strftime(_FORMAT))


TOOLS = [
    Tool.typed("get_current_time", GetCurrentTime, _utc, parallel=always),
    Tool.typed("get_current_local_time", GetCurrentLocalTime, _local, parallel=always),
]
