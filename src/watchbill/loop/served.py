"""The seams of every process that plays stored turns: the server, a worker, and a trial."""

from collections.abc import Callable

from watchbill.agents import SendBack, Tool, Turn
from watchbill.loop.bot_tools import named_tools
from watchbill.loop.verification import Verifying

TRIAL = "trial"
"""The type of a trial's tasks."""


class Served(Verifying):
    def __init__(self, grade_soon: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self._grade_soon = grade_soon

    def extra_tools(self, turn: Turn) -> list[Tool]:
        """A worktree shares its repo's leases, tasks and handoffs, so a trial's bots get no way to them."""
        return [] if (turn.request.metadata or {}).get("trigger") == TRIAL else named_tools(turn)

    async def end_of_turn(self, turn: Turn) -> SendBack | None:
        try:
            return await super().end_of_turn(turn)
        finally:
            self._grade_soon()
