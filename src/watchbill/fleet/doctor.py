"""Checking the fleet, and saying how to mend each fault."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path

import msgspec

from watchbill.base.diagnosis import Check, failed
from watchbill.base.errors import WatchbillError
from watchbill.fleet.client import fleet_health
from watchbill.fleet.contract import CONTRACTS
from watchbill.fleet.fleet import Fleet, open_fleet
from watchbill.fleet.models.progress import size_text
from watchbill.fleet.placement.plan import plan_model
from watchbill.fleet.registry.catalogue import catalogue, runtimes
from watchbill.fleet.registry.corpus import read_measurements, read_systems
from watchbill.fleet.running import running_endpoint
from watchbill.fleet.settings import load_settings

_LITTLE_DISK = 5 * 10**9


class Diagnosis(msgspec.Struct, frozen=True):
    ok: bool
    """No check failed."""
    contracts: dict[str, list[int]]
    base_url: str | None
    """Of the fleet that runs."""
    checks: list[Check]


async def diagnose_fleet(config: Path | None = None) -> Diagnosis:
    try:
        async with open_fleet(load_settings(config)) as fleet:
            found = await asyncio.gather(*(_attempt(name, examine, fleet) for name, examine in _EXAMINATIONS.items()))
        checks = [check for some in found for check in some]
    except WatchbillError as error:
        checks = [failed("set-up", error)]
    endpoint = running_endpoint()
    is_ok = all(check.status != "failed" for check in checks)
    return Diagnosis(is_ok, CONTRACTS, endpoint.base_url if endpoint else None, checks)


async def _attempt(name: str, examine: Callable[[Fleet], Awaitable[list[Check]]], fleet: Fleet) -> list[Check]:
    try:
        return await examine(fleet)
    except WatchbillError as error:
        return [failed(name, error)]


async def _machine(fleet: Fleet) -> list[Check]:
    profile = fleet.local.profile
    memory = f"{size_text(profile.memory_limit_bytes)} for models"
    checks = [Check("machine", "ok", f"{profile.system_id}, {memory}; xllamacpp {version('xllamacpp')}.")]
    if profile.gpus and profile.backend == "cpu":
        advice = "Install xllamacpp's CUDA build, or attach a vLLM, Ollama or llama-server that uses the card."
        checks.append(Check("gpu", "warning", f"This llama.cpp cannot use the {profile.gpus[0].name}.", advice))
    if profile.disk_free_bytes < _LITTLE_DISK:
        advice = "Free some, or set WATCHBILL_CACHE to a folder on another disk."
        checks.append(Check("disk", "warning", f"{size_text(profile.disk_free_bytes)} is free for models.", advice))
    return checks


async def _registry(fleet: Fleet) -> list[Check]:
    parts = {"models": catalogue, "runtimes": runtimes, "systems": read_systems, "measurements": read_measurements}
    return [Check("registry", "ok", ", ".join(f"{name}: {len(read())}" for name, read in parts.items()))]


async def _server(fleet: Fleet) -> list[Check]:
    if not (endpoint := running_endpoint()):
        return [Check("server", "ok", "None runs. One starts on demand, or with `watchbill fleet serve`.")]
    health = await fleet_health()
    if health.contracts != CONTRACTS:
        return [Check("server", "failed", f"The fleet that runs is of release {health.version}.", "Restart it.")]
    return [Check("server", "ok", f"{health.product} {health.version} answers at {endpoint.base_url}.")]


async def _attached(fleet: Fleet) -> list[Check]:
    return [
        failed(f"server {name}", error) if error else Check(f"server {name}", "ok", "It lists its models.")
        for name, error in (await fleet.local.attached.refresh(patient=True)).items()
    ]


async def _nodes(fleet: Fleet) -> list[Check]:
    await fleet.peers.refresh()
    advice = {
        "unreachable": "Start `watchbill fleet daemon --listen HOST` there, and check the firewall.",
        "refused": "Join again with a new invitation, or run `watchbill fleet leave`.",
    }
    return [
        Check(f"node {node.name}", "ok", f"It answers at {node.address}.")
        if node.answers
        else Check(f"node {node.name}", "failed", node.error or node.state, advice[node.state])
        for node in fleet.peers.nodes()
    ]


async def _models(fleet: Fleet) -> list[Check]:
    await fleet.peers.refresh()
    picture = fleet.picture()
    if all(offer.kind == "embedding" for node in picture.nodes for offer in node.offers):
        return [Check("models", "warning", "There is no text model.", "Pull one: see `watchbill fleet recommend`.")]
    here = msgspec.structs.replace(picture, nodes=picture.nodes[:1])
    pulled = {one.model: plan_model(one.model, here).placements[0] for one in here.nodes[0].offers if one.shape}
    return [
        Check(f"model {model}", "ok", placement.reason)
        if placement.can_run
        else Check(f"model {model}", "warning", placement.reason, "Lower FLEET_CONTEXT, or remove it.")
        for model, placement in pulled.items()
    ]


_EXAMINATIONS = {
    "machine": _machine,
    "registry": _registry,
    "server": _server,
    "attached servers": _attached,
    "nodes": _nodes,
    "models": _models,
}
