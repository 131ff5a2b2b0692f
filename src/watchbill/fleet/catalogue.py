"""Models that are known by a short id, read from files in SpacePilot's layout."""

from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.base.yaml_file import read_yaml


class Fact(msgspec.Struct, frozen=True):
    """A number of bytes, and how it is known."""

    value: int
    source: Literal["declared", "estimated", "huggingface-api", "measured"]
    checked: date | None = None
    note: str | None = None


class Variant(msgspec.Struct, frozen=True):
    """One downloadable set of weights."""

    id: str
    name: str
    repo: str
    backends: list[Literal["cpu", "cuda", "metal", "rocm"]]
    download: Fact
    working_set: Fact
    revision: str | None = None
    files: list[str] = []
    starter: int | None = None
    """Our addition to the layout: the rank, from 1, among the models pulled for a user who names none."""


class _ModelFile(msgspec.Struct):
    schema: Literal[1]
    variants: Annotated[list[Variant], msgspec.Meta(min_length=1)]


def read_catalogue(folder: Path) -> dict[str, Variant]:
    """The variants in a folder of model files, by id in lower case."""
    variants: dict[str, Variant] = {}
    for path in sorted(folder.glob("*.yaml")):
        try:
            model = msgspec.convert(read_yaml(path).data, _ModelFile)
        except msgspec.ValidationError as error:
            raise WatchbillError(f"{path}: {error}.", "Mend that field of the model file.") from error
        variants |= {variant.id.lower(): variant for variant in model.variants}
    return variants


@cache
def catalogue() -> dict[str, Variant]:
    return read_catalogue(Path(__file__).parent / "registry" / "models")
