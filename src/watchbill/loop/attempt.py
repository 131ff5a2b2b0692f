"""What makes a turn an attempt at a task in a repo: the view orients it, leases guard it, and the gate ends it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from watchbill import grade
from watchbill.agents import SendBack, Tool, ToolUse, Turn
from watchbill.base.background import in_background
from watchbill.base.errors import WatchbillError
from watchbill.coord import WorkspaceView
from watchbill.loop.bot_tools import named_tools, seat_of
from watchbill.loop.briefing import briefing
from watchbill.loop.changes import Changes
from watchbill.loop.check import Approve, UsersCheck
from watchbill.loop.gate import Gate
from watchbill.loop.leasing import Leasing
from watchbill.loop.model_choice import ChoosingModels

log = logging.getLogger(__name__)

LEASE_SECONDS = 60


@asynccontextmanager
async def holding(leasing: Leasing) -> AsyncIterator[None]:
    """Renew the leases for as long as the block runs, and then end them."""

    async def renew() -> None:
        while True:
            await asyncio.sleep(leasing.seconds / 6)
            try:
                await asyncio.to_thread(leasing.renew)
            except (WatchbillError, OSError) as error:
                log.warning("The leases could not be renewed: %s", error)

    try:
        async with in_background(renew()):
            yield
    finally:
        leasing.release()


class Attempt(ChoosingModels):
    def __init__(
        self,
        view: WorkspaceView,
        at_start: WorkspaceView,
        leasing: Leasing,
        check: UsersCheck | None,
        gate: Gate,
        approve: Approve,
    ) -> None:
        super().__init__()
        self._view = view
        self._leasing = leasing
        self._at_start = at_start
        """A snapshot, so that the repo is not read again for the bot's context."""
        self.changes = Changes(view.root)
        self._check = check
        self._gate = gate
        self._approve = approve
        self._shell_has_run = False
        self._of_others: set[Path] = set()
        """What other agents have leased at any time during the attempt, and this one has not written since."""

    def changed(self) -> list[str]:
        """This attempt's work. What changed under another agent's lease is that agent's, though it may have ended."""
        root, others = self._view.root, self._of_others.union(self._leasing.others_paths())
        return [path for path in self.changes.since_start() if not any(map((root / path).is_relative_to, others))]

    async def approve(self, question: str) -> bool:
        return await self._approve(question)

    def extra_tools(self, turn: Turn) -> list[Tool]:
        return named_tools(turn, self._view)

    async def extra_context(self, turn: Turn) -> str:
        room = turn.model.result_chars // 3
        seat = seat_of(turn, self._view.workspace, self._view.agent)
        orient = (
            partial(briefing, seat, snapshot=self._at_start) if self.extra_tools(turn) else self._at_start.context_text
        )
        parts = ["Your workspace is a git repo.", await asyncio.to_thread(orient, budget=min(room, 4000))]
        if self._check:
            parts.append(self._check.announcement(turn))
        return "\n".join(parts)

    async def before_tool(self, turn: Turn, use: ToolUse) -> None:
        await self._catch_up(turn)
        if use.writes:
            await asyncio.to_thread(self._leasing.claim, use.writes)
            self._of_others -= {place for path in use.writes for place in (path, *path.parents)}
        self._shell_has_run = use.name == "exec_command"

    async def end_of_turn(self, turn: Turn) -> SendBack | None:
        await self._catch_up(turn)
        if self._check is None:
            objection = self._gate.on_claim(await asyncio.to_thread(grade.assess, turn.transcript))
        else:
            objection = self._gate.on_check(*await self._check.run_after(turn, self._approve))
        return SendBack(objection) if objection else None

    async def _catch_up(self, turn: Turn) -> None:
        """Lease what the last command changed, and keep the next one off what others have leased."""
        if self._shell_has_run:
            self._shell_has_run = False
            await asyncio.to_thread(lambda: self._leasing.claim_changed(self.changed()))
        turn.workspace.off_limits = await asyncio.to_thread(self._leasing.others_paths)
        self._of_others.update(turn.workspace.off_limits)
