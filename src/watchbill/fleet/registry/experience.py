"""What this node has seen of each model's speed and memory."""

from collections import defaultdict
from statistics import median

import msgspec

from watchbill.fleet.registry.corpus import read_measurements, summarise
from watchbill.fleet.registry.traffic import TrafficLog

ExperienceKey = tuple[str, str, str | None]
"""A system, a model and a runtime."""

_RATES = ("tokens_per_second", "prompt_tokens_per_second")
_LATEST_REQUESTS = 20
_ENOUGH_REQUESTS = 5


class Experience(msgspec.Struct):
    tokens_per_second: float | None = None
    prompt_tokens_per_second: float | None = None
    load_seconds: float | None = None
    peak_memory: dict[int, int] = {}
    """Bytes, by the tokens that the KV cache had room for."""


def read_experience(key_id: str) -> dict[ExperienceKey, Experience]:
    """Benchmarks of like machines, until this node has answered enough requests to show how it does today."""
    seen: dict[ExperienceKey, Experience] = defaultdict(Experience)
    measurements = read_measurements()
    for summary in summarise(measurements):
        if summary.metric in (*_RATES, "load_seconds"):
            setattr(seen[summary.system_id, summary.model_id, summary.runtime_id], summary.metric, summary.value)
    for one in measurements:
        if one.peak_memory_bytes and isinstance(tokens := one.knobs.get("max_kv_size"), int):
            peaks = seen[one.system_id, one.subject, one.runtime_id].peak_memory
            peaks[tokens] = max(one.peak_memory_bytes, peaks.get(tokens, 0))
    rates: dict[tuple[ExperienceKey, str], list[float]] = defaultdict(list)
    for served in TrafficLog().recent():
        for metric in _RATES:
            if served.key_id == key_id and (rate := getattr(served, metric)):
                rates[(served.system_id, served.model_id, served.runtime_id), metric].append(rate)
    for (key, metric), values in rates.items():
        if len(values) >= _ENOUGH_REQUESTS or not getattr(seen[key], metric):
            setattr(seen[key], metric, median(values[-_LATEST_REQUESTS:]))
    return dict(seen)
