"""What makes a turn an attempt at a task in a repo: the view orients it, leases guard it, and the gate ends it."""

import asyncio
import logging
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from watchbill import grade
from watchbill.agents import Check, Command, SendBack, Tool, ToolUse, Turn, Workspace, run_command
from watchbill.base.background import in_background
from watchbill.base.errors import WatchbillError
from watchbill.base.text import shorten, strip_escapes
from watchbill.coord import WorkspaceView
from watchbill.loop.bot_tools import named_tools, seat_of
from watchbill.loop.briefing import briefing
from watchbill.loop.changes import Changes
from watchbill.loop.gate import Gate
from watchbill.loop.leasing import Leasing
from watchbill.loop.local_models import LocalModels

Approve = Callable[[str], Awaitable[bool]]

log = logging.getLogger(__name__)

LEASE_SECONDS = 60
_NOT_FOUND = 127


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


@dataclass(frozen=True)
class UsersCheck:
    command: str
    folder: str = "."
    """From the repo's root."""

    async def run(self, workspace: Workspace, approve: Approve) -> Command:
        timeout = workspace.settings.check_timeout
        return (await run_command(workspace, self.command, approve, folder=self.folder, timeout=timeout)).command

    async def run_before(self, workspace: Workspace, approve: Approve) -> Command:
        """Refuses a check that cannot even start, before any tokens are spent on it."""
        ran = await self.run(workspace, approve)
        if ran.exit_code == _NOT_FOUND and "command not found" in ran.output:
            raise WatchbillError(
                f"The check cannot run: {ran.output.strip().splitlines()[-1]}",
                "Put its program on PATH. If it needs a folder that the sandbox hides, add that to SANDBOX_MOUNTS.",
            )
        return ran

    def __str__(self) -> str:
        return self.command if self.folder == "." else f"cd {shlex.quote(self.folder)} && {self.command}"


class Attempt(LocalModels):
    def __init__(
        self,
        view: WorkspaceView,
        leasing: Leasing,
        changes: Changes,
        check: UsersCheck | None,
        gate: Gate,
        approve: Approve,
    ) -> None:
        super().__init__()
        self._view = view
        self._leasing = leasing
        self._changes = changes
        self._check = check
        self._gate = gate
        self._approve = approve
        self._shell_has_run = False

    async def approve(self, question: str) -> bool:
        return await self._approve(question)

    def extra_tools(self, turn: Turn) -> list[Tool]:
        return named_tools(turn, self._view)

    async def extra_context(self, turn: Turn) -> str:
        room = turn.model.result_chars // 3
        seat = seat_of(turn, self._view.workspace, self._view.agent)
        orient = partial(briefing, seat) if self.extra_tools(turn) else self._view.context_text
        parts = ["Your workspace is a git repo.", await asyncio.to_thread(orient, budget=min(room, 4000))]
        if before := turn.request.check:
            parts.append(f"When you finish, `{self._check}` is run, and must pass. Do not weaken the tests.")
            if before.exit_code != 0:
                parts.append(f"It fails now:\n{shorten(strip_escapes(before.output).strip(), room)}")
        return "\n".join(parts)

    async def before_tool(self, turn: Turn, use: ToolUse) -> None:
        await self._catch_up(turn)
        if use.writes:
            await asyncio.to_thread(self._leasing.claim, use.writes)
        self._shell_has_run = use.name == "exec_command"

    async def end_of_turn(self, turn: Turn) -> SendBack | None:
        await self._catch_up(turn)
        if self._check is None:
            objection = self._gate.on_claim(await asyncio.to_thread(grade.assess, turn.transcript))
        else:
            turn.emit("check_start", command=self._check.command)
            ran = await self._check.run(turn.workspace, self._approve)
            await turn.append(Check("after", ran))
            turn.emit("check_result", command=ran.text, exit_code=ran.exit_code)
            assessment = await asyncio.to_thread(grade.assess, turn.transcript)
            objection = self._gate.on_check(assessment, ran.output, turn.model.result_chars // 2)
        return SendBack(objection) if objection else None

    async def _catch_up(self, turn: Turn) -> None:
        """Lease what the last command changed, and keep the next one off what others have leased."""
        if self._shell_has_run:
            self._shell_has_run = False
            await asyncio.to_thread(lambda: self._leasing.claim_changed(self._changes.since_start()))
        turn.workspace.off_limits = await asyncio.to_thread(self._leasing.others_paths)
