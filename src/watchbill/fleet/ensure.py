"""Making sure that the local fleet has a model."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from watchbill.fleet.models.progress import OnProgress
from watchbill.fleet.models.pull import pull_model
from watchbill.fleet.models.starters import pull_starter, pulled_starter, starters
from watchbill.fleet.models.store import PulledModel, find_pulled
from watchbill.fleet.running import running_fleets
from watchbill.fleet.settings import load_settings

_UNSTATED_WINDOW = 4096
"""Ollama's default. It states no window, in its list of models."""


@dataclass(frozen=True)
class ServedModel:
    id: str
    context_window: int


async def ensure_model(name: str | None, on_progress: OnProgress, config: Path | None = None) -> ServedModel:
    """The named model, pulled if it is not in the fleet; with no name, a starter.

    `on_progress` is called on the caller's event loop. Cancelling stops a pull, and the next goes on from there.
    """
    model = find_pulled(name) if name else pulled_starter()
    if model is None and (served := await _served_elsewhere([name] if name else [v.id for v in starters()], config)):
        return served
    model = model or await _in_thread(partial(pull_model, name) if name else pull_starter, on_progress)
    fleets = running_fleets()
    limit = fleets[0].context_limit if fleets else load_settings(config).context
    return ServedModel(model.id, model.context_window(limit))


async def _served_elsewhere(names: list[str], config: Path | None) -> ServedModel | None:
    """The first that an attached server or another node has. Any that has it may answer, so the least window holds."""
    from watchbill.fleet.client import fleet_picture
    from watchbill.fleet.placement.ranking import ranked_places

    nodes = (await fleet_picture(config)).nodes
    offers = [offer for _, offer in next(filter(None, (ranked_places(nodes, name) for name in names)), [])]
    windows = (offer.context_window or _UNSTATED_WINDOW for offer in offers)
    return ServedModel(offers[0].model, min(windows)) if offers else None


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
