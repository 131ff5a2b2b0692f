"""Measuring a model on this node, into the corpus."""

import asyncio
import time
import uuid
from importlib.metadata import version
from pathlib import Path

import psutil
from msgspec.structs import replace
from starlette.types import Message

from watchbill.fleet.client import fleet_picture
from watchbill.fleet.errors import UnknownModelError
from watchbill.fleet.fleet import open_fleet
from watchbill.fleet.gateway.metering import metered
from watchbill.fleet.gateway.relay import Reply
from watchbill.fleet.node import LocalNode
from watchbill.fleet.placement.ranking import Place, ranked_places
from watchbill.fleet.registry.catalogue import runtimes
from watchbill.fleet.registry.corpus import Contention, Measurement, save_measurements, save_system
from watchbill.fleet.registry.traffic import Served, sum_up
from watchbill.fleet.runtimes.call import Call
from watchbill.fleet.settings import load_settings

_TEXT = "The tide turned at four, and the crew stood by to warp the ship out of the harbour. " * 10
_ANSWER_TOKENS = 64
_MOST_OTHER_WORK = 40
"""Percent of all cores, beyond which a run did not have the machine to itself."""


async def bench_model(
    name: str, runs: int = 3, context: int | None = None, config: Path | None = None
) -> list[Measurement]:
    """A pulled model is loaded afresh, beside whatever a running fleet holds. An attached server's is just asked."""
    settings, here = load_settings(config), (await fleet_picture(config)).nodes[0]
    if not (places := ranked_places([here], name)):
        raise UnknownModelError(
            f"{name!r} is not on this node.", "Pull it, or run `fleet bench` on a node that has it."
        )
    assert here.profile
    room = max(0, here.profile.memory_limit_bytes - here.memory_used_bytes)
    settings = replace(settings, context=context or settings.context, memory_gb=room / 1e9, idle_seconds=3600)
    async with open_fleet(settings) as fleet:
        await fleet.local.attached.refresh()
        await _ask(fleet.local, places[0])  # Loads the model, and warms it.
        measured = [one for _ in range(runs) for one in await _measure(fleet.local, places[0])]
        if engine := fleet.local.engines.running().get(places[0].offer.model):
            measured.append(_also(measured[0], "load_seconds", engine.load_seconds or 0))
    save_system(here.profile)
    save_measurements(measured)
    return measured


async def _measure(local: LocalNode, place: Place) -> list[Measurement]:
    before = await _contention()
    served = await _ask(local, place)
    main = replace(sum_up([served]), contention=before if await _contention() == "solo" else "loaded", knobs={})
    if engine := local.engines.running().get(place.offer.model):
        main = replace(
            main,
            runtime_version=version("xllamacpp"),
            model_revision=engine.model.revision,
            backend=local.profile.backend,
            peak_memory_bytes=None if local.profile.backend == "cuda" else engine.resident_bytes(),  # Not the card's.
            knobs={
                "max_kv_size": engine.model.context_window(local.settings.context) * engine.slots,
                "slots": engine.slots,
                "threads": local.profile.usable_cores,
            },
        )
    if main.metric == "tokens_per_second" and served.prompt_tokens_per_second:
        return [main, _also(main, "prompt_tokens_per_second", served.prompt_tokens_per_second)]
    return [main]


def _also(main: Measurement, metric: str, value: float) -> Measurement:
    """A further metric of the same run. It has no tokens or cost, so that those are counted once."""
    return replace(main, metric=metric, value=value, tokens_in=None, tokens_out=None, cost_usd=None, wall_seconds=None)


async def _ask(local: LocalNode, place: Place) -> Served:
    """The run's id opens the prompt, so that no cache knows it."""
    run_id, offer = uuid.uuid4().hex, place.offer
    text = f"{run_id} {_TEXT} Continue this story at length."
    if offer.kind == "embedding":
        call = Call("embedding", {"model": offer.model, "input": text}, run_id)
    else:
        chat = {"model": offer.model, "messages": [{"role": "user", "content": text}], "max_tokens": _ANSWER_TOKENS}
        ignores_eos = any(runtime.ignores_eos for runtime in runtimes() if runtime.id == offer.runtime)
        call = Call("text", chat | ({"ignore_eos": True} if ignores_eos else {}), run_id)
    started = time.monotonic()
    async with local.open(offer, call) as upstream:
        report = await Reply(_discard).relay(upstream, {})
    return metered(place, run_id, report, time.monotonic() - started, "ok")


async def _discard(message: Message) -> None:
    """Nobody reads a benchmark's answers."""


async def _contention() -> Contention:
    """Sampled while we do nothing, so that all the load is someone else's."""
    return "solo" if await asyncio.to_thread(psutil.cpu_percent, 0.15) <= _MOST_OTHER_WORK else "loaded"
