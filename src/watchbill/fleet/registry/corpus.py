"""What was measured: a file for each hardware class, and one for each metric of each run."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime
from pathlib import Path
from statistics import median
from typing import Any, Literal

import msgspec

from watchbill.base.files import write_atomic
from watchbill.fleet.profile import Profile
from watchbill.fleet.records import slug
from watchbill.fleet.registry.catalogue import registry_folder
from watchbill.fleet.registry.folders import read_folder

Contention = Literal["solo", "loaded", "unknown"]


class System(msgspec.Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    id: str
    chip: str | None = None
    backend: str | None = None
    os_name: str | None = None
    os_version: str | None = None
    cpu_cores: int | None = None
    memory_total_bytes: int | None = None
    memory_limit_bytes: int | None = None
    memory_unified: bool | None = None
    vram_total_bytes: int | None = None
    recorded_on: date | None = None


class Measurement(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """`key_id` and `cost_usd` are our additions to the layout."""

    schema: Literal[1]
    system_id: str
    model_id: str
    """The catalogue id of the variant, or else the name that it was served under."""
    metric: str
    value: float
    contention: Contention
    measured_on: datetime
    variant_id: str | None = None
    runtime_id: str | None = None
    runtime_version: str | None = None
    model_revision: str | None = None
    quantisation: str | None = None
    backend: str | None = None
    peak_memory_bytes: int | None = None
    wall_seconds: float | None = None
    run_id: str | None = None
    tokens_in: int | None = None
    """Cached tokens included. Like `tokens_out`, it is the runtime's own count or absent."""
    tokens_out: int | None = None
    key_id: str | None = None
    cost_usd: float | None = None
    knobs: dict[str, Any] = {}
    note: str | None = None
    status: Literal["ok", "failed"] = "ok"

    @property
    def subject(self) -> str:
        return self.variant_id or self.model_id


class Summary(msgspec.Struct, frozen=True):
    system_id: str
    model_id: str
    runtime_id: str | None
    metric: str
    solo_median: float | None
    solo_samples: int
    observed_median: float | None
    observed_samples: int
    failed_samples: int

    @property
    def value(self) -> float | None:
        """A run that had the machine to itself says more than any number of others."""
        return self.solo_median or self.observed_median


def read_systems() -> list[System]:
    return read_folder(registry_folder() / "systems", System)


def read_measurements() -> list[Measurement]:
    return fullest(read_folder(registry_folder() / "measurements", Measurement))


def fullest(measurements: Iterable[Measurement]) -> list[Measurement]:
    """A run may be summed while it still goes on, and again later. Only its last sum counts."""
    kept: dict[object, Measurement] = {}
    for place, one in enumerate(measurements):
        key = (one.run_id, one.key_id, one.subject, one.runtime_id, one.metric) if one.run_id else place
        if key not in kept or (one.wall_seconds or 0) >= (kept[key].wall_seconds or 0):
            kept[key] = one
    return list(kept.values())


def save_system(profile: Profile) -> None:
    system = System(
        id=profile.system_id,
        chip=profile.chip,
        backend=profile.backend,
        os_name=profile.os_name,
        os_version=profile.os_version,
        cpu_cores=profile.cpu_cores,
        memory_total_bytes=profile.memory_total_bytes,
        memory_limit_bytes=profile.memory_limit_bytes,
        memory_unified=profile.backend == "metal",
        vram_total_bytes=sum(card.memory_bytes for card in profile.gpus) or None,
        recorded_on=datetime.now(UTC).date(),
    )
    fields = msgspec.to_builtins(system)
    write_atomic(registry_folder() / "systems" / f"{system.id}.yaml", msgspec.yaml.encode(fields))


def save_measurements(measurements: Iterable[Measurement]) -> list[Path]:
    """Write those that the corpus lacks."""
    known = set(map(msgspec.json.encode, read_measurements()))
    return [_save(one) for one in measurements if msgspec.json.encode(one) not in known]


def _save(measurement: Measurement) -> Path:
    moment = measurement.measured_on.astimezone(UTC)
    text = msgspec.yaml.encode(msgspec.to_builtins(measurement) | {"measured_on": moment.isoformat("T", "seconds")})
    runtime = slug(f"{measurement.runtime_id or ''} {measurement.quantisation or ''}")
    name = "-".join(filter(None, [f"{moment:%Y%m%dT%H%M%SZ}", runtime, hashlib.sha256(text).hexdigest()[:8]]))
    folder = registry_folder() / "measurements" / slug(measurement.system_id) / slug(measurement.model_id)[:200]
    write_atomic(folder / f"{name}.yaml", text)
    return folder / f"{name}.yaml"


def summarise(measurements: Iterable[Measurement]) -> list[Summary]:
    """One for each system, model, runtime and metric. A value of 0 is one that the runtime did not tell."""
    groups: dict[tuple[str, str, str | None, str], list[Measurement]] = defaultdict(list)
    for one in measurements:
        groups[one.system_id, one.subject, one.runtime_id, one.metric].append(one)
    summaries = []
    for key, group in sorted(groups.items(), key=lambda item: str(item[0])):
        succeeded = [one for one in group if one.status == "ok"]
        observed = [one.value for one in succeeded if one.value]
        solo = [one.value for one in succeeded if one.value and one.contention == "solo"]
        failed = len(group) - len(succeeded)
        summaries.append(Summary(*key, _median(solo), len(solo), _median(observed), len(observed), failed))
    return summaries


def _median(values: list[float]) -> float | None:
    return median(values) if values else None
