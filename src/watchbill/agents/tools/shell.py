"""Running a command in a workspace: in the sandbox where there is one, and otherwise only if a person agrees."""

import asyncio
import os
import signal
import subprocess
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from watchbill.agents.messages import Command
from watchbill.agents.tools.sandbox import NoSandboxError, sandbox
from watchbill.agents.tools.toolchains import environment
from watchbill.agents.tools.workspace import Workspace
from watchbill.base.background import wait_at_most
from watchbill.base.errors import WatchbillError
from watchbill.base.text import storable

MAX_STREAM_BYTES = 2 * 2**20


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
        out, err, status = await _capture([*prefix, "bash", "-c", text], cwd, variables, timeout)
    stdout, stderr = (workspace.hide_secrets(storable(data.decode(errors="replace"))) for data in (out, err))
    if status is None:
        stderr += f"\n[The command was stopped after {timeout:g} seconds.]"
    output = f"{stdout}\n{stderr}" if stdout and stderr and not stdout.endswith("\n") else stdout + stderr
    return CommandRun(Command(text, str(cwd), output, status), stdout, stderr, int((time.monotonic() - started) * 1000))


async def _capture(
    argv: list[str], cwd: Path, variables: dict[str, str], timeout: float
) -> tuple[bytes, bytes, int | None]:
    """Both streams and the exit status. The command's whole process group ends with it."""
    transport, watcher = await asyncio.get_running_loop().subprocess_exec(
        _Watcher, *argv, cwd=cwd, env=variables, stdin=subprocess.DEVNULL, start_new_session=True
    )
    try:
        await wait_at_most(watcher.exited, timeout)
        status = transport.get_returncode()
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(transport.get_pid(), signal.SIGKILL)
        await wait_at_most(watcher.drained, 2)  # A process that left the group can keep the pipes open.
        transport.close()
    return watcher.output(1), watcher.output(2), status


class _Watcher(asyncio.SubprocessProtocol):
    """Keeps the start and the end of each stream, so that a command that floods its output cannot fill memory."""

    def __init__(self) -> None:
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._streams = {1: bytearray(), 2: bytearray()}
        self._dropped = {1: 0, 2: 0}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        stream = self._streams[fd]
        stream += data
        if (excess := len(stream) - MAX_STREAM_BYTES) > 0:
            del stream[MAX_STREAM_BYTES // 2 : MAX_STREAM_BYTES // 2 + excess]
            self._dropped[fd] += excess

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    def output(self, fd: int) -> bytes:
        stream, half = self._streams[fd], MAX_STREAM_BYTES // 2
        note = b"\n[%d bytes left out]\n" % self._dropped[fd] if self._dropped[fd] else b""
        return bytes(stream[:half] + note + stream[half:])
