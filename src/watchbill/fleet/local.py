"""The local fleet, which is started on demand and shared by every command that needs a local model."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from pathlib import Path

from watchbill.base.errors import WatchbillError
from watchbill.base.files import write_atomic
from watchbill.base.home import default_config
from watchbill.base.shared_service import shared_service
from watchbill.fleet.running import Endpoint, RunningFleet, running_endpoint, running_fleets
from watchbill.fleet.settings import fleet_folder, load_settings

_START_SECONDS = 60
_STOP_SECONDS = 5


def local_fleet(config: Path | None = None) -> AbstractAsyncContextManager[Endpoint]:
    """Use the fleet that runs, the user's own `fleet serve` first, or start one. The last user out stops that one.

    Entering is cheap while a fleet runs, so a long-lived user can enter again for each piece of work, and so get a
    new fleet if the first has gone.
    """
    return shared_service(fleet_folder(), partial(_find_or_start, config or default_config()), _stop)


async def _find_or_start(config: Path) -> Endpoint:
    if not running_fleets():
        await _start(config)
    if endpoint := running_endpoint():
        return endpoint
    raise WatchbillError("The local fleet did not start.", f"See {_log_path()}, or try `watchbill fleet serve`.")


async def _start(config: Path) -> None:
    load_settings(config)  # A bad setting is reported here, not in a log.
    write_atomic(_log_path(), b"Starting.\n")  # So is a full disk, on which the log could say nothing.
    with _log_path().open("ab") as log:
        command = [sys.executable, "-P", "-m", "watchbill.fleet.gateway.server", str(config)]
        process = subprocess.Popen(  # noqa: ASYNC220 (an event loop would kill its own child when it closes)
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    threading.Thread(target=process.wait, daemon=True).start()
    try:
        await _until(lambda: process.returncode is not None or bool(running_fleets()), _START_SECONDS)
    finally:
        if all(fleet.pid != process.pid for fleet in running_fleets()):
            process.kill()


async def _stop() -> None:
    for fleet in running_fleets():
        if fleet.on_demand and not await _ended_by(signal.SIGTERM, fleet):
            await _ended_by(signal.SIGKILL, fleet)


async def _ended_by(number: signal.Signals, fleet: RunningFleet) -> bool:
    with suppress(ProcessLookupError):
        os.kill(fleet.pid, number)
    return await _until(lambda: fleet not in running_fleets(), _STOP_SECONDS)


async def _until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = asyncio.get_running_loop().time() + seconds
    while not condition():
        if asyncio.get_running_loop().time() > deadline:
            return False
        await asyncio.sleep(0.01)
    return True


def _log_path() -> Path:
    return fleet_folder() / "fleet.log"
