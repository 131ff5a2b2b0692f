"""Models that are known by a short id, and the runtimes that serve them. The user's files add to ours, and win."""

import re
from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from watchbill.fleet.registry.folders import read_folder
from watchbill.fleet.settings import fleet_folder

T = TypeVar("T")

REPO_PATTERN = r"\w[\w.-]{0,95}/\w[\w.-]{0,95}"

_Backend = Literal["cpu", "cuda", "metal", "rocm"]
_Count = Annotated[int, msgspec.Meta(gt=0)]
_MOVING_REVISION = re.compile("|main|master|head|latest|default|refs/heads/.*", re.IGNORECASE)


class Fact(msgspec.Struct, frozen=True):
    """A number of bytes, and how it is known."""

    value: Annotated[int, msgspec.Meta(ge=0)]
    source: Literal["declared", "estimated", "huggingface-api", "measured"]
    checked: date | None = None
    note: str | None = None


class Variant(msgspec.Struct, frozen=True):
    """One downloadable set of weights. The fields from `weights` on are our additions to the layout."""

    id: Annotated[str, msgspec.Meta(pattern=r"(?a)^\w[\w.-]{0,59}\Z")]
    name: str
    repo: Annotated[str, msgspec.Meta(pattern=rf"(?a)^{REPO_PATTERN}\Z")]
    backends: list[_Backend]
    download: Fact
    working_set: Fact
    revision: str | None = None
    files: list[str] = []
    params: str | None = None
    weights: Fact | None = None
    """The size in memory, where conversion makes that differ from the download's."""
    kv_per_token: Fact | None = None
    context: _Count | None = None
    starter: _Count | None = None
    """The rank, from 1, among the models pulled for a user who names none."""

    def __post_init__(self) -> None:
        if self.revision is not None and _MOVING_REVISION.fullmatch(self.revision):
            raise ValueError(f"The revision {self.revision!r} pins nothing: give a commit or a tag, or leave it out")

    @property
    def active_share(self) -> float:
        """How much of the weights each token reads: a tenth for the mixture of experts `30B-A3B`."""
        found = re.fullmatch(r"([1-9]\d*(?:\.\d+)?)B-A([1-9]\d*(?:\.\d+)?)B", self.params or "")
        return float(found[2]) / float(found[1]) if found else 1


class License(msgspec.Struct, frozen=True):
    id: str
    open_source: bool


class _Model(msgspec.Struct, frozen=True):
    schema: Literal[1]
    id: str
    family: str
    kind: Literal["text", "embedding", "vision", "image", "video", "audio", "speech", "transcription"]
    license: License
    variants: Annotated[list[Variant], msgspec.Meta(min_length=1)]


class Entry(msgspec.Struct, frozen=True):
    variant: Variant
    model_id: str
    """The name that it is served under: its repository's, with its own id after it if an earlier variant has that."""
    kind: str
    license: License


class Runtime(msgspec.Struct, frozen=True, omit_defaults=True):
    schema: Literal[1]
    id: str
    name: str
    summary: str
    license: str
    serves: list[str]
    backends: list[_Backend]
    built_in: bool = False
    """It is installed with watchbill. This field and those below are our additions to the layout."""
    owned_by: list[str] = []
    """An attached server is of this runtime if it lists a model with such an owner."""
    version_path: str | None = None
    """Or if it tells its `version` at this path."""
    ignores_eos: bool = False
    """Whether a benchmark can ask it for an answer of a set length, with `ignore_eos`."""


def registry_folder() -> Path:
    """The user's half of the registry: their `models/` and `runtimes/`, and the corpus."""
    return fleet_folder() / "registry"


def catalogue() -> dict[str, Entry]:
    """The text and embedding variants, by id in lower case."""
    served = (model for model in _read("models", _Model) if model.kind in ("text", "embedding"))
    variants = {variant.id.lower(): (variant, model) for model in served for variant in model.variants}
    entries, first_in_repo = {}, dict[str, str]()
    for name, (variant, model) in variants.items():
        is_first = first_in_repo.setdefault(variant.repo.lower(), name) == name
        entries[name] = Entry(
            variant, variant.repo if is_first else f"{variant.repo}:{name}", model.kind, model.license
        )
    return entries


def find_entry(name: str) -> Entry | None:
    """By its catalogue id, or by the name that it is served under."""
    entries, name = catalogue(), name.lower()
    return entries.get(name) or next((entry for entry in entries.values() if entry.model_id.lower() == name), None)


def subject_of(model: str) -> str:
    """What measurements call a model: its catalogue id, if it has one."""
    entry = find_entry(model)
    return entry.variant.id if entry else model


def runtimes() -> list[Runtime]:
    """One of the user's that replaces ours keeps our additions, which a file of SpacePilot's lacks."""
    found: dict[str, Runtime] = {}
    for runtime in _read("runtimes", Runtime):
        found[runtime.id] = replace(found.get(runtime.id, runtime), **msgspec.to_builtins(runtime))
    return list(found.values())


def _read(section: str, kind: type[T]) -> list[T]:
    return [*_shipped(section, kind), *read_folder(registry_folder() / section, kind)]  # type: ignore[arg-type]


@cache
def _shipped(section: str, kind: type[T]) -> list[T]:
    return read_folder(Path(__file__).parent / section, kind)
