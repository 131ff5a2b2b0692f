"""The models that have been pulled. Each has a folder in the cache, and is whole if that fits its manifest."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.base.files import locked, sync_folder, write_atomic
from watchbill.base.home import cache
from watchbill.fleet.errors import BadFileError
from watchbill.fleet.models.source import parse_source
from watchbill.fleet.records import refuse_newer

_MANIFEST = "model.json"


class PulledModel(msgspec.Struct, frozen=True):
    version: Literal[1]
    id: str
    revision: str
    weights: str
    """The GGUF file in the model's folder, or the first of its shards."""
    size_bytes: int
    trained_context: int
    kv_bytes_per_token: int
    kind: Literal["text", "embedding"]
    quantisation: str | None
    chat_template: str
    pulled_at: int

    def context_window(self, limit: int) -> int:
        return min(self.trained_context, limit)


def model_folder(model_id: str) -> Path:
    """The hub ignores case in names, and so do we."""
    return cache() / "models" / model_id.lower().replace("/", "+").replace(":", "@")


def lock_path(model_id: str) -> Path:
    """Held while a model's folder changes. It lies outside that folder, which removal deletes."""
    folder = model_folder(model_id)
    return folder.parent / ".locks" / folder.name


def install(model: PulledModel, weights: list[Path]) -> None:
    """Move the files in. The manifest comes first, so that a full disk or a kill costs no second download."""
    folder = model_folder(model.id)
    for damaged in folder.glob("*.gguf"):
        damaged.unlink()
    write_atomic(folder / _MANIFEST, msgspec.json.encode(model))
    for path in weights:
        path.replace(folder / path.name)
    sync_folder(folder)


def find_pulled(name: str) -> PulledModel | None:
    """By any name under which it could be pulled."""
    source = parse_source(name)
    return _read_manifest(model_folder(source.model_id)) if source else None


def pulled_models() -> list[PulledModel]:
    """Releases may share a cache, so a newer one's model is an error only for whoever names it."""
    found = []
    for path in sorted(cache().glob(f"models/*/{_MANIFEST}")):
        with suppress(BadFileError):
            found.append(_read_manifest(path.parent))
    return [model for model in found if model]


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def remove_model(name: str) -> int:
    """Delete a model, or what was fetched of it, and give the bytes freed."""
    source = parse_source(name)
    if source is None or not (folder := model_folder(source.model_id)).is_dir():
        raise NotFoundError(f"No model {name!r} has been pulled.", "`watchbill fleet list` shows those that have.")
    try:
        with locked(lock_path(source.model_id), wait=False):
            freed = folder_bytes(folder)
            (folder / _MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(folder)
    except BlockingIOError:
        raise ConflictError(f"{source.model_id} is being pulled.", "Stop that pull, or wait for it.") from None
    return freed


def _read_manifest(folder: Path) -> PulledModel | None:
    """A cache may be pruned by anyone, so a damaged model counts as not pulled, and pulling mends it."""
    try:
        fields = msgspec.json.decode((folder / _MANIFEST).read_bytes())
        refuse_newer(fields, folder / _MANIFEST)
        model = msgspec.convert(fields, PulledModel)
        size = sum(entry.stat().st_size for entry in os.scandir(folder) if entry.name.endswith(".gguf"))
    except (FileNotFoundError, ValueError):
        return None
    return model if size == model.size_bytes else None
