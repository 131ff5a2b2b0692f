"""Running a program to its end or its time limit, with bounded output."""

import asyncio
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from watchbill.base.background import wait_at_most

MAX_STREAM_BYTES = 2 * 2**20


async def capture(
    argv: list[str], timeout: float, cwd: Path | None = None, variables: dict[str, str] | None = None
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
