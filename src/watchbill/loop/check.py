"""The command that the user named as the check. `run`, tasks, workflow steps and trials all run it here."""

import asyncio
import re
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from watchbill import grade
from watchbill.agents import Check, Command, Turn, Workspace, run_command
from watchbill.base.errors import WatchbillError
from watchbill.base.text import shorten, strip_escapes
from watchbill.loop.worktrees import restore

Approve = Callable[[str], Awaitable[bool]]

_CANNOT_START = {
    127: r"^(\S*/)?(ba)?sh: ((line )?\d+: )?[^/\n]+: (command )?not found$",
    2: r"^bash: -c: line \d+: .*(?=(\nbash: .*)*\s*\Z)",
    1: r"^\S*python[\d.]*: No module named pytest(?=\s*\Z)",
}
"""By exit status, the line that shows a check to be beyond a bot's help.

A missing file, or a fault within a script or a Makefile, may be the very task.
"""


class BrokenCheckError(WatchbillError):
    """It cannot even start."""


async def deny(question: str) -> bool:
    return False


@dataclass(frozen=True)
class UsersCheck:
    command: str
    folder: str = "."
    """From the repo's root."""

    async def run_before(self, workspace: Workspace, approve: Approve) -> Command:
        """Refuses a check that cannot even start, before any tokens are spent on it."""
        ran = await self._run(workspace, approve)
        sign = _CANNOT_START.get(ran.exit_code or 0)
        if sign and (line := re.search(sign, ran.output[-1000:], re.MULTILINE)):
            raise BrokenCheckError(
                f"The check `{self.command}` cannot run: {line[0]}",
                "Name another check, or install what it needs. If the sandbox hides that, add it to SANDBOX_MOUNTS.",
            )
        return ran

    def announcement(self, turn: Turn) -> str:
        """What the bot is told at the start."""
        text = f"When you finish, `{self}` is run, and must pass. Do not weaken the tests."
        if (before := turn.request.check) and before.exit_code != 0:
            text += f"\nIt fails now:\n{_shown(before, turn.model.result_chars // 3)}"
        return text

    async def run_after(self, turn: Turn, approve: Approve) -> tuple[grade.Assessment, str]:
        """Gives how this work stands, whatever else the session did before, and the output to show to the bot."""
        protect = turn.request.protect
        restored = await asyncio.to_thread(restore, turn.workspace.root, protect) if protect else []
        turn.emit("check_start", command=self.command)
        ran = await self._run(turn.workspace, approve)
        await turn.append(Check("after", ran, restored))
        turn.emit("check_result", command=ran.text, exit_code=ran.exit_code)
        assessment = await asyncio.to_thread(grade.assess, turn.transcript, from_attempt=judged_from(turn))
        note = f"\n\nThese files are protected, and were put back: {shorten(', '.join(restored), 500)}"
        return assessment, _shown(ran, turn.model.result_chars // 2) + note * bool(restored)

    async def _run(self, workspace: Workspace, approve: Approve) -> Command:
        timeout = workspace.settings.check_timeout
        return (await run_command(workspace, self.command, approve, folder=self.folder, timeout=timeout)).command

    def __str__(self) -> str:
        return self.command if self.folder == "." else f"cd {shlex.quote(self.folder)} && {self.command}"


def judged_from(turn: Turn) -> str | None:
    """A retry is judged together with the tries before it."""
    return turn.request.first_attempt_id or turn.request.attempt_id


def _shown(ran: Command, room: int) -> str:
    return shorten(strip_escapes(ran.output).strip(), room)
