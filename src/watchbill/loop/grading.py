"""Keeping the grader's index current while the server runs, since a page never scans."""

import asyncio
import logging
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from watchbill.base.background import in_background, wait_at_most

log = logging.getLogger(__name__)

_LEAST_GAP_SECONDS = 10
_MOST_GAP_SECONDS = 60


@asynccontextmanager
async def grading_in_background() -> AsyncIterator[Callable[[], None]]:
    """Scan now and then every minute. Gives a function that asks for the next scan to be soon."""
    wanted = asyncio.Event()
    async with in_background(_scan_for_ever(wanted)):
        yield wanted.set


async def _scan_for_ever(wanted: asyncio.Event) -> None:
    last_complaint = ""
    while True:
        wanted.clear()
        complaint = await _scan()
        if complaint and complaint != last_complaint:
            log.warning("Grading failed. %s", complaint)
        last_complaint = complaint
        await asyncio.sleep(_LEAST_GAP_SECONDS)
        await wait_at_most(wanted, _MOST_GAP_SECONDS - _LEAST_GAP_SECONDS)


async def _scan() -> str:
    """A first scan can use every core for a while, so it gets a process of its own, at low priority."""
    # -P keeps the current folder, which may be a repo that agents write to, off the import path.
    command = [sys.executable, "-P", "-m", "watchbill", "grade", "scan"]
    process = await asyncio.create_subprocess_exec(
        *command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True
    )
    try:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, 10)
        _, errors = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
    return errors.decode(errors="replace").strip() if process.returncode else ""
