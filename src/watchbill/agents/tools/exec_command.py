"""The `exec_command` tool."""

from typing import TYPE_CHECKING

from pydantic import BaseModel

from watchbill.agents.messages import ToolResult
from watchbill.agents.tools.shell import run_command
from watchbill.agents.tools.tool import Given, Tool, as_json
from watchbill.agents.turns.turn import Turn
from watchbill.base.text import shorten, strip_escapes

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime


class CommandArguments(BaseModel):
    """Run a bash command in the workspace."""

    command: str
    working_dir: str | None = None


async def _caution(runtime: "Runtime", given: Given) -> str:
    reason = await runtime.toolbox.missing_sandbox()
    return reason and f"There is no sandbox ({reason})."


async def _run(turn: Turn, given: CommandArguments) -> ToolResult:
    async def was_approved(question: str) -> bool:
        """Where the sandbox is known to be missing, a call gets this far only with approval."""
        return bool(await turn.runtime.toolbox.missing_sandbox())

    workspace = turn.workspace
    run = await run_command(
        workspace, given.command, was_approved, folder=given.working_dir or ".", timeout=workspace.options.timeout
    )
    whole = [strip_escapes(run.stdout), strip_escapes(run.stderr)]
    room = min(turn.model.result_chars, workspace.options.max_output_bytes or turn.model.result_chars)
    stderr = shorten(whole[1], max(room // 3, room - len(whole[0])))
    stdout = shorten(whole[0], max(room // 3, room - len(stderr)))
    output = as_json(
        stdout=stdout,
        stderr=stderr,
        exit_code=run.command.exit_code,
        truncated=[stdout, stderr] != whole,
        duration_ms=run.duration_ms,
    )
    return ToolResult(output, command=run.command)


TOOLS = [Tool.typed("exec_command", CommandArguments, _run, caution=_caution)]
