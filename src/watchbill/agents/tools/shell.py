"""Running a command in a workspace: in the sandbox where there is one, and otherwise only if a person agrees."""

import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from watchbill.agents.messages import Command
from watchbill.agents.tools.process import capture
from watchbill.agents.tools.sandbox import NoSandboxError, sandbox
from watchbill.agents.tools.toolchains import environment
from watchbill.agents.tools.workspace import Workspace
from watchbill.base.errors import WatchbillError
from watchbill.base.text import storable


@dataclass(frozen=True)
class CommandRun:
    command: Command
    stdout: str
    stderr: str
    duration_ms: int


async def run_command(
    workspace: Workspace,
    text: str,
    approve: Callable[[str], Awaitable[bool | None]],
    *,
    folder: str = ".",
    timeout: float,
) -> CommandRun:
    cwd = workspace.resolve(folder)
    if not cwd.is_dir():
        raise WatchbillError(f"The folder {folder} does not exist.")
    variables = environment(workspace)
    async with AsyncExitStack() as stack:
        try:
            prefix = await stack.enter_async_context(sandbox(workspace, cwd))
        except NoSandboxError as reason:
            if not await approve(f"There is no sandbox ({reason}). Run this without one?\n  {text}"):
                raise WatchbillError(
                    f"There is no sandbox ({reason}), and running `{text}` without one was not approved.",
                    "`watchbill run` asks on a terminal, and --yes approves every command.",
                ) from None
            prefix = []
        started = time.monotonic()
        out, err, status = await capture([*prefix, "bash", "-c", text], timeout, cwd, variables)
    stdout, stderr = (workspace.hide_secrets(storable(data.decode(errors="replace"))) for data in (out, err))
    if status is None:
        stderr += f"\n[The command was stopped after {timeout:g} seconds.]"
    output = f"{stdout}\n{stderr}" if stdout and stderr and not stdout.endswith("\n") else stdout + stderr
    return CommandRun(Command(text, str(cwd), output, status), stdout, stderr, int((time.monotonic() - started) * 1000))
