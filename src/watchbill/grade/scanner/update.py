"""The scan: bringing the index up to date with the transcripts on disk."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from watchbill.base.errors import NotFoundError
from watchbill.base.files import locked
from watchbill.base.prices import price_list
from watchbill.grade.adapters import readers
from watchbill.grade.index.database import connect, drop_old_checkpoints, folder
from watchbill.grade.index.rows import Graded
from watchbill.grade.index.store import Store
from watchbill.grade.records import ScanResult, Skipped
from watchbill.grade.scanner.discovery import Discovery
from watchbill.grade.scanner.families import Family

Progress = Callable[[int, int], None]

_COMMIT_SECONDS = 0.5
"""A commit rewrites most pages of the table of call keys, however few sessions it holds."""


def scan(paths: str | Path | Iterable[str | Path] | None = None, *, progress: Progress | None = None) -> ScanResult:
    """Grade what is new or has changed. Transcripts are only ever read.

    With `paths`, only the sessions in those files and folders, which are remembered. Without, every harness's own
    folders and all that is remembered. `progress` is told the bytes done and the bytes in all.
    """
    named = list(map(existing, [paths] if isinstance(paths, str | Path) else paths or ()))
    with locked(folder() / "scan.lock"), connect() as database:
        store = Store(database)
        store.reprice(price_list().version)
        discovery = Discovery({} if named else store.graded_files())
        if not named:
            discovery.search_harnesses()
        for path in named or store.roots():
            discovery.search(path)
        found = discovery.whole_families() if named else discovery.changed_families()
        store.remember(_outside_harness_folders(named, discovery))
        failed = _grade_changed(store, found, progress)
        if not named:  # A search of some paths may have missed a part of a session.
            store.note_graded(discovery, found, {skipped.path for skipped in failed})
        sessions, damaged = store.outcome(discovery.sources())
    drop_old_checkpoints()
    files = sum(bool(file.harness) for file in discovery.files.values())
    return ScanResult(files, sessions, sorted({*discovery.skipped, *failed, *damaged}))


def searched_folders() -> dict[str, list[Path]]:
    """Where a scan looks for each harness's transcripts."""
    return {harness: reader.folders() for harness, reader in readers().items()}


def existing(path: str | Path) -> str:
    full = os.path.abspath(os.path.expanduser(path))
    if not os.path.lexists(full):
        raise NotFoundError(f"{path}: no such file or folder.", "Name a transcript, or a folder that holds some.")
    return full


def _outside_harness_folders(named: list[str], discovery: Discovery) -> list[str]:
    """What is worth remembering: later scans would not find it by themselves."""
    own = [place for places in searched_folders().values() for place in places] if named else []
    useful = [
        path for path in named if os.path.isdir(path) or (path in discovery.files and discovery.files[path].harness)
    ]
    return [path for path in useful if not any(map(Path(path).is_relative_to, own))]


def _grade_changed(store: Store, found: list[Family], progress: Progress | None) -> list[Skipped]:
    jobs = store.outdated(found)
    if not jobs:
        return []
    from watchbill.grade.scanner.grading import grade_family
    from watchbill.grade.scanner.workers import worked_batches

    failed, graded, due = [], [], 0.0
    done, total = 0, sum(family.size for family, _ in jobs)
    for size, results in worked_batches(grade_family, jobs):
        graded += [result for result in results if isinstance(result, Graded)]
        failed += [result for result in results if isinstance(result, Skipped)]
        if time.monotonic() >= due:
            store.put(graded)
            graded, due = [], time.monotonic() + _COMMIT_SECONDS
        done += size
        if progress:
            progress(done, total)
    store.put(graded)
    return failed
