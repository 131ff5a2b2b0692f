"""Downloading a model from the hub, and making it ready to serve."""

import os
import shutil
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from watchbill.base.errors import MachineError, WatchbillError
from watchbill.base.hub import HubFile, download, find_repo
from watchbill.fleet.convert.llama import LlamaModel
from watchbill.fleet.models.header import describe
from watchbill.fleet.models.progress import OnProgress, Stage, size_text
from watchbill.fleet.models.source import Source, select_files
from watchbill.fleet.models.store import PulledModel, folder_bytes, install, model_folder

_CONVERTED_SHARE = 8.5 / 16
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error)
"""The `gguf` library checks little, and meets a malformed file with any of these."""


def fetch(source: Source, drafts: Path, on_progress: OnProgress) -> PulledModel:
    """What is unfinished stays under `drafts`, for the next try."""
    repo = find_repo(source.repo, source.revision)
    selection = select_files(source, repo.files)
    weights = [repo.file(name) for name in selection.weights]
    descriptions = [repo.file(name) for name in selection.descriptions]
    draft = drafts / weights[0].checksum
    for outdated in set(drafts.glob("*")) - {draft}:  # The hub has other weights by now.
        shutil.rmtree(outdated, ignore_errors=True)
    size = sum(file.size for file in descriptions + weights)
    _require_disk(source, draft, size + int(size * _CONVERTED_SHARE) if descriptions else size)
    stage = Stage(f"Downloading {source.model_id} ({size_text(size)})", size, on_progress)
    _download(descriptions, draft, stage)
    with _refused_if_unusable(source):
        llama = LlamaModel(draft) if descriptions else None
    paths = _download(weights, draft, stage)
    with _refused_if_unusable(source):
        if llama:
            stage = Stage(f"Converting {source.model_id}", sum(file.size for file in weights), on_progress)
            paths = [_convert(llama, paths, stage.advance)]
        model = describe(source.model_id, repo.commit, paths)
    install(model, paths)
    return model


def _require_disk(source: Source, draft: Path, needed: int) -> None:
    draft.mkdir(parents=True, exist_ok=True)
    missing, free = needed - folder_bytes(draft), shutil.disk_usage(draft).free
    if missing > free:
        cause = f"Pulling {source.model_id} needs {size_text(missing)} of disk, and {size_text(free)} is free."
        raise MachineError(cause, "Free some, or set WATCHBILL_CACHE to a folder on another disk.")


@contextmanager
def _refused_if_unusable(source: Source) -> Iterator[None]:
    try:
        yield
    except _MALFORMED as error:
        shutil.rmtree(model_folder(source.model_id))
        raise WatchbillError(
            f"{source.model_id} cannot be used: {error}.", "Pull a GGUF build of a chat model from the hub instead."
        ) from error


def _download(files: list[HubFile], draft: Path, stage: Stage) -> list[Path]:
    paths = [draft / PurePosixPath(file.name).name for file in files]
    for file, path in zip(files, paths, strict=True):
        download(file, path, stage.report)
        stage.advance(file.size)
    return paths


def _convert(llama: LlamaModel, weights: list[Path], advance: Callable[[int], None]) -> Path:
    target = weights[0].with_name("model-q8_0.gguf")
    llama.write_gguf(weights, target, advance)
    with target.open("rb") as file:
        os.fsync(file.fileno())
    return target
