"""The fleet's engines: one child process for each model in use."""

import asyncio
import logging
import os
import secrets
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.fleet.models.store import PulledModel, model_folder
from watchbill.fleet.profile import usable_cores
from watchbill.fleet.runtimes import engine
from watchbill.fleet.runtimes.tool_calling import request_with_tools, template_with_tools
from watchbill.fleet.runtimes.upstream import Upstream, UpstreamError
from watchbill.fleet.settings import Settings, fleet_folder

log = logging.getLogger(__name__)

# OpenMP's threads spin while they wait for each other. When one of them has lost its core to other work, the
# default spin slows generation tenfold; a short one keeps nearly all the speed on an idle machine too.
_THREADS_YIELD_SOON = {"GOMP_SPINCOUNT": "300"}

# A request that is plainly too long is refused unread: llama.cpp would take seconds to count its tokens.
_MOST_BYTES_A_TOKEN = 128


class PromptTooLongError(WatchbillError):
    """The prompt cannot fit the model's context window."""


@dataclass(frozen=True)
class _Engine:
    model: PulledModel
    process: Process
    upstream: Upstream


class Engines:
    """Loads a model when it is first asked for, once however many ask, and again after a crash."""

    def __init__(self, settings: Settings, http: aiohttp.ClientSession) -> None:
        self._settings = settings
        self._http = http
        self._loads: dict[str, asyncio.Task[_Engine]] = {}

    def loaded(self) -> list[str]:
        return [name for name, load in self._loads.items() if load.done() and not _is_over(load)]

    async def chat(self, model: PulledModel, request: dict[str, Any]) -> aiohttp.ClientResponse:
        """An engine that has died before answering is replaced once: nothing is lost by asking again."""
        body = msgspec.json.encode(request_with_tools(model.chat_template, request))
        if len(body) > (window := model.context_window(self._settings.context_limit)) * _MOST_BYTES_A_TOKEN:
            raise PromptTooLongError(f"The request ({len(body):,} bytes) exceeds the context size ({window} tokens).")
        running = await self._engine(model)
        try:
            return await running.upstream.call(self._http, "/chat/completions", body)
        except UpstreamError:
            with suppress(TimeoutError):
                await asyncio.wait_for(running.process.wait(), 1)
        return await (await self._engine(model)).upstream.call(self._http, "/chat/completions", body)

    async def close(self) -> None:
        for load in self._loads.values():
            load.cancel()
        for result in await asyncio.gather(*self._loads.values(), return_exceptions=True):
            if isinstance(result, _Engine):
                await _stop(result.process)

    async def _engine(self, model: PulledModel) -> _Engine:
        """The load is shielded: a caller that leaves must not fail the others who wait for it."""
        load = self._loads.get(model.id)
        if load is None or _is_over(load):
            load = self._loads[model.id] = asyncio.create_task(self._start(model))
        running = await asyncio.shield(load)
        if running.model.revision == model.revision:
            return running
        await _stop(running.process)
        return await self._engine(model)

    async def _start(self, model: PulledModel) -> _Engine:
        folder = model_folder(model.id)
        launch = engine.Launch(
            model=model.id,
            weights=str(folder / model.weights),
            context_window=model.context_window(self._settings.context_limit),
            threads=self._settings.threads or usable_cores(),
            chat_template=template_with_tools(model.chat_template),
            key=secrets.token_hex(24),
        )
        log_path = fleet_folder() / f"{folder.name}.log"
        with log_path.open("wb") as log_file:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", engine.__name__),
                stdin=PIPE,
                stdout=PIPE,
                stderr=log_file,
                env=_THREADS_YIELD_SOON | dict(os.environ),
                start_new_session=True,
            )
        if not (address := await _launch(process, launch)):
            raise UpstreamError(
                f"llama.cpp could not load {model.id} (exit status {await process.wait()}); {log_path} says why.",
                "If memory ran out, lower WATCHBILL_FLEET_CONTEXT. If the file is damaged, remove and pull the model.",
            )
        log.info("Loaded %s: context %d, threads %d", model.id, launch.context_window, launch.threads)
        return _Engine(model, process, Upstream(f"The engine of {model.id}", f"{address}/v1", launch.key))


async def _launch(process: Process, launch: engine.Launch) -> str:
    """The engine's address once it has loaded the model, or nothing if it ended."""
    assert process.stdin and process.stdout
    try:
        process.stdin.write(msgspec.json.encode(launch) + b"\n")
        return (await process.stdout.readline()).decode().strip()
    except BaseException:
        await _stop(process)
        raise


def _is_over(load: asyncio.Task[_Engine]) -> bool:
    return load.done() and (load.exception() is not None or load.result().process.returncode is not None)


async def _stop(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
