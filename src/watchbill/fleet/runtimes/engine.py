"""One model's child process, from its loading to its end."""

import asyncio
import logging
import os
import secrets
import sys
import time
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Any

import msgspec
import psutil

from watchbill.fleet.errors import FleetError, UpstreamError
from watchbill.fleet.models.store import PulledModel, model_folder
from watchbill.fleet.runtimes import llama_server
from watchbill.fleet.runtimes.tool_calling import template_with_tools
from watchbill.fleet.runtimes.upstream import Connections, Upstream
from watchbill.fleet.settings import fleet_folder

log = logging.getLogger(__name__)

# OpenMP's threads spin while they wait for each other. When one of them has lost its core to other work, the
# default spin slows generation tenfold; a short one keeps nearly all the speed on an idle machine too.
_THREADS_YIELD_SOON = {"GOMP_SPINCOUNT": "300"}


class Engine:
    """Starts to load at once. It ends when it crashes, or once it is retired and its last user has left."""

    def __init__(self, model: PulledModel, window: int, slots: int, threads: int, memory_bytes: int) -> None:
        self.model = model
        self.slots = slots
        self.memory_bytes = memory_bytes
        self.turns = asyncio.Semaphore(slots)
        self.users = 0
        self.used_at = time.monotonic()
        self.load_seconds: float | None = None
        self._launch = llama_server.Launch(
            model=model.id,
            weights=str(model_folder(model.id) / model.weights),
            context_window=window,
            slots=slots,
            threads=threads,
            embedding=model.kind == "embedding",
            chat_template=template_with_tools(model.chat_template),
            key=secrets.token_hex(24),
        )
        self._log_path = fleet_folder() / f"{model_folder(model.id).name}.log"
        self._process: Process | None = None
        self._address = ""
        self._settled = asyncio.Event()
        self._retired = False
        self._idle: asyncio.TimerHandle | None = None
        self.life = asyncio.create_task(self._live())
        self.life.add_done_callback(lambda _: self._settled.set())

    @property
    def takes_users(self) -> bool:
        return not (self._retired or self.life.done())

    def enter(self) -> None:
        self.users += 1
        if self._idle:
            self._idle.cancel()

    def leave(self, idle_seconds: float) -> None:
        self.users -= 1
        self.used_at = time.monotonic()
        if self._retired:
            self.retire()
        elif not self.users:
            self._idle = asyncio.get_running_loop().call_later(idle_seconds, self.retire)

    def retire(self) -> None:
        self._retired = True
        if not self.users and not self.life.cancelling():
            self.life.cancel()

    async def ended(self, seconds: float | None = None) -> None:
        await asyncio.wait([self.life], timeout=seconds)

    async def upstream(self, http: Connections) -> Upstream:
        """Waits for the model to load."""
        await self._settled.wait()
        if not self._address:
            status = self._process.returncode if self._process else self.life.cancelled() or self.life.exception()
            raise UpstreamError(
                f"llama.cpp could not load {self.model.id} (exit status {status}); {self._log_path} says why.",
                "If memory ran out, lower WATCHBILL_FLEET_CONTEXT. If the file is damaged, remove and pull the model.",
            )
        return Upstream(http, f"The engine of {self.model.id}", f"{self._address}/v1", self._launch.key)

    async def end_when_hung(self, http: Connections, seconds: float) -> None:
        """It then counts as crashed. Silence is no sign, since an answer that is not streamed may take any time."""
        before, moved_at = None, time.monotonic()
        while time.monotonic() - moved_at < seconds:
            await asyncio.sleep(seconds / 10)
            with suppress(FleetError, psutil.Error):
                progress = await self._progress(http, seconds)
                if not progress or progress != before:
                    before, moved_at = progress, time.monotonic()
        assert self._process
        with suppress(OSError):
            self._process.kill()
            with self._log_path.open("a") as log_file:
                print(f"The fleet ended it: it got no further in {seconds:g} s (FLEET_SILENCE_SECONDS).", file=log_file)

    async def _progress(self, http: Connections, seconds: float) -> object:
        """The CPU time of its loading, and after that the token counts of its busy slots."""
        if not self._address:
            return self._process and psutil.Process(self._process.pid).cpu_times()
        slots = await (await self.upstream(http)).root().ask("/slots", list[dict[str, Any]], seconds=seconds)
        return [slot for slot in slots if slot.get("is_processing")]

    def resident_bytes(self) -> int | None:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss if self._process else None
        return None

    async def _live(self) -> None:
        started = time.monotonic()
        self._log_path.parent.mkdir(exist_ok=True)
        with self._log_path.open("wb") as log_file:
            self._process = process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", llama_server.__name__),
                stdin=PIPE,
                stdout=PIPE,
                stderr=log_file,
                env=_THREADS_YIELD_SOON | dict(os.environ),
                start_new_session=True,
            )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(msgspec.json.encode(self._launch) + b"\n")
            if address := (await process.stdout.readline()).decode().strip():
                self._address, self.load_seconds = address, time.monotonic() - started
                self._settled.set()
                log.info("Loaded %s: %d × %d tokens", self.model.id, self.slots, self._launch.context_window)
            log.warning("The engine of %s ended with status %d", self.model.id, await process.wait())
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
            log.info("Unloaded %s", self.model.id)
