"""Fetching a model from the hub, and making it ready to serve."""

import json
import os
import shutil
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from watchbill.base.errors import MachineError, WatchbillError
from watchbill.base.files import locked
from watchbill.base.hub import HubFile, download, find_repo
from watchbill.fleet.convert.llama import LlamaModel
from watchbill.fleet.models.header import describe
from watchbill.fleet.models.progress import OnProgress, Stage, size_text
from watchbill.fleet.models.source import Source, require_source, select_files
from watchbill.fleet.models.store import PulledModel, find_pulled, folder_bytes, install, lock_path, model_folder

_CONVERTED_SHARE = 8.5 / 16
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error)
"""The `gguf` library checks little, and meets a malformed file with any of these."""


def pull_model(name: str, on_progress: OnProgress) -> PulledModel:
    """Pull a model unless it is here. `on_progress` may raise to stop, and the next pull goes on from there."""
    source = require_source(name)
    drafts = model_folder(source.model_id) / "draft"
    try:
        with _sole_puller(source.model_id, on_progress) as report:
            model = find_pulled(source.model_id) or _pull(source, drafts, report)
            shutil.rmtree(drafts, ignore_errors=True)  # Also those of a pull that was killed just before this line.
    except OSError as error:
        error.filename = error.filename or str(drafts.parent)
        raise MachineError.of(error) from error
    return model


@contextmanager
def _sole_puller(model_id: str, on_progress: OnProgress) -> Iterator[OnProgress]:
    """Whoever has the lock leaves its latest report beside it. The others poll, so they can show it, and can stop."""
    lock = lock_path(model_id)
    latest = lock.with_name(f"{lock.name}+progress")

    def share(message: str, done: int, total: int) -> None:
        latest.write_text(json.dumps([message, done, total]))
        on_progress(message, done, total)

    message, done, total = f"Pulling {model_id}", 0, 1
    with ExitStack() as held:
        while True:
            with suppress(BlockingIOError):
                held.enter_context(locked(lock, wait=False))
                break
            with suppress(FileNotFoundError, ValueError):
                message, done, total = json.loads(latest.read_text())
            on_progress(f"{message} in another process", done, total)
            time.sleep(0.2)
        held.callback(latest.unlink, missing_ok=True)
        yield share


def _pull(source: Source, drafts: Path, on_progress: OnProgress) -> PulledModel:
    repo = find_repo(source.repo, source.revision)
    selection = select_files(source, repo.files)
    weights = [repo.file(name) for name in selection.weights]
    descriptions = [repo.file(name) for name in selection.descriptions]
    draft = drafts / weights[0].checksum
    for outdated in set(drafts.glob("*")) - {draft}:  # The hub has other weights by now.
        shutil.rmtree(outdated)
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
