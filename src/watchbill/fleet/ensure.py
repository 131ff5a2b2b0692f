"""Making sure that the local fleet has a model."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from watchbill.fleet.models.progress import OnProgress
from watchbill.fleet.models.starters import pull_starter, pulled_starter
from watchbill.fleet.models.store import PulledModel, find_pulled
from watchbill.fleet.running import running_fleets
from watchbill.fleet.runtimes.attachments import read_attachments
from watchbill.fleet.settings import load_settings

_UNSTATED_WINDOW = 4096
"""Ollama's default. It states no window, and silently drops what goes beyond it."""


@dataclass(frozen=True)
class ServedModel:
    id: str
    context_window: int


async def ensure_model(name: str | None, on_progress: OnProgress, config: Path | None = None) -> ServedModel:
    """The named model, pulled if it is neither here nor on an attached server; with no name, a starter.

    `on_progress` is called on the caller's event loop. Cancelling stops a pull, and the next goes on from there.
    """
    model = find_pulled(name) if name else pulled_starter()
    if model is None and name and read_attachments() and (attached := await _attached(name, config)):
        return attached
    model = model or await _in_thread(partial(_pull, name), on_progress)
    fleets = running_fleets()
    limit = fleets[0].context_limit if fleets else load_settings(config).context_limit
    return ServedModel(model.id, model.context_window(limit))


async def _attached(name: str, config: Path | None) -> ServedModel | None:
    from watchbill.fleet.runtimes.attached import AttachedServers
    from watchbill.fleet.runtimes.upstream import open_session

    async with open_session() as http:
        servers = await AttachedServers(load_settings(config), http).refreshed()
    named = (model for server in servers for model in server.models if model.id == name)
    return next((ServedModel(name, model.context_window or _UNSTATED_WINDOW) for model in named), None)


def _pull(name: str | None, on_progress: OnProgress) -> PulledModel:
    from watchbill.fleet.models.pull import pull_model

    return pull_model(name, on_progress) if name else pull_starter(on_progress)


async def _in_thread(pull: Callable[[OnProgress], PulledModel], on_progress: OnProgress) -> PulledModel:
    loop, abandoned = asyncio.get_running_loop(), threading.Event()

    def report(message: str, done: int, total: int) -> None:
        if abandoned.is_set():
            raise asyncio.CancelledError
        loop.call_soon_threadsafe(on_progress, message, done, total)

    try:
        return await asyncio.to_thread(pull, report)
    finally:
        abandoned.set()
