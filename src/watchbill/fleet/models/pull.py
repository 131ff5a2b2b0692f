"""Pulling a model once, however many processes ask for it."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from watchbill.base.errors import MachineError
from watchbill.base.files import locked
from watchbill.fleet.models.progress import OnProgress
from watchbill.fleet.models.source import require_source
from watchbill.fleet.models.store import PulledModel, find_pulled, lock_path, model_folder


def pull_model(name: str, on_progress: OnProgress) -> PulledModel:
    """Pull a model unless it is here. `on_progress` may raise to stop, and the next pull goes on from there."""
    source = require_source(name)
    drafts = model_folder(source.model_id) / "draft"
    try:
        with _sole_puller(source.model_id, on_progress) as report:
            if not (model := find_pulled(source.model_id)):
                from watchbill.fleet.models.fetch import fetch  # The hub's client and NumPy take 0.2 s to import.

                model = fetch(source, drafts, report)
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
