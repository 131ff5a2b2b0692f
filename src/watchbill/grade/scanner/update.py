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
from watchbill.grade.index.inventory import Inventory
from watchbill.grade.index.rows import Graded
from watchbill.grade.index.store import Store
from watchbill.grade.records import ScanResult, Skipped
from watchbill.grade.scanner.discovery import Discovery
from watchbill.grade.scanner.families import Family, families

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
        store, inventory = Store(database), Inventory(database)
        store.adopt(prices=price_list().version, adapters=" ".join(readers()))
        search, found = _search_named(inventory, named) if named else _search_everywhere(inventory)
        failed = _grade_changed(store, found, progress)
        if not named:  # A search of some paths may have missed a part of a session.
            inventory.settle(_graded_stamps(search, found, {skipped.path for skipped in failed}))
        result = inventory.outcome(search.files if named else None)
    drop_old_checkpoints()
    result.skipped = sorted({*result.skipped, *search.unreadable, *failed})
    return result


def searched_folders() -> dict[str, list[Path]]:
    """Where a scan looks for each harness's transcripts."""
    return {harness: reader.folders() for harness, reader in readers().items()}


def existing(path: str | Path) -> str:
    full = os.path.abspath(os.path.expanduser(path))
    if not os.path.lexists(full):
        raise NotFoundError(f"{path}: no such file or folder.", "Name a transcript, or a folder that holds some.")
    return full


def _search_everywhere(inventory: Inventory) -> tuple[Discovery, list[Family]]:
    """Gives only the sessions that have a file that is new, changed or gone."""
    known = inventory.stamps()
    search = Discovery(known)
    search.search_harnesses()
    for root in inventory.roots():
        search.search(root)
    changed = search.sources() + inventory.forget(known.keys() - search.stamps.keys())
    inventory.note(search.files)
    return search, families(changed, inventory.kin(changed))


def _search_named(inventory: Inventory, named: list[str]) -> tuple[Discovery, list[Family]]:
    search = Discovery()
    for path in named:
        search.search(path)
    found = search.whole_families()
    inventory.note(search.files)
    inventory.remember(_outside_harness_folders(named, search))
    return search, found


def _graded_stamps(search: Discovery, found: list[Family], failed: set[str]) -> dict[str, str]:
    """The files of a session that failed get none, so that the next scan tries again."""
    graded = set(search.files).union(*(family.paths for family in found))
    graded.difference_update(*(family.paths for family in found if family.paths & failed))
    return {path: search.stamps[path] for path in graded}


def _outside_harness_folders(named: list[str], discovery: Discovery) -> list[str]:
    """What is worth remembering: later scans would not find it by themselves."""
    own = [place for places in searched_folders().values() for place in places]
    useful = [
        path for path in named if os.path.isdir(path) or (path in discovery.files and discovery.files[path].harness)
    ]
    return [path for path in useful if not any(map(Path(path).is_relative_to, own))]


def _grade_changed(store: Store, found: list[Family], progress: Progress | None) -> list[Skipped]:
    jobs = store.outdated(found)
    if not jobs:
        return []
    from watchbill.grade.scanner.checkpoints import drop_checkpoints
    from watchbill.grade.scanner.grading import grade_family
    from watchbill.grade.scanner.workers import worked_batches

    drop_checkpoints(family for family, live in jobs if not live)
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
