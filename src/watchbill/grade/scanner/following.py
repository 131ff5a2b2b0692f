"""Grading one session while it goes on, for a harness's hooks."""

from contextlib import suppress

from msgspec import Struct

from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.files import locked
from watchbill.grade.adapters import readers
from watchbill.grade.evidence.records import Assessment
from watchbill.grade.handoffs.records import Notes
from watchbill.grade.index.database import connect, folder
from watchbill.grade.index.store import Store
from watchbill.grade.scanner.discovery import Discovery
from watchbill.grade.scanner.families import Family
from watchbill.grade.scanner.grading import graded, read_family


class Standing(Struct):
    """Where a session stands, as far as its transcript has been written. Only the notes are redacted."""

    assessment: Assessment
    notes: Notes
    closing: str
    """The message that the transcript ends with; empty if it ends with anything else."""


def follow(harness: str, session_id: str, path: str | None = None) -> Standing:
    """Read what a session has added, and index it. Without `path`, it is looked for in its harness's folders.

    This never waits for a scan, nor fails for the index's sake: a later scan stores what could not be stored now.
    """
    family = _family(harness, session_id, path)
    with suppress(OSError, WatchbillError), connect() as database:
        family = Store(database).with_remains(family)
    tally, agents = read_family(family, live=True)
    with suppress(OSError, WatchbillError), locked(folder() / "scan.lock", wait=False), connect() as database:
        store = Store(database)
        if store.outdated([family]):
            store.put([graded(family, tally, agents)])
    closing = tally.fold.closing
    return Standing(tally.fold.assessment(), tally.notes.notes(), closing.text if closing else "")


def _family(harness: str, session_id: str, path: str | None) -> Family:
    discovery = Discovery()
    for place in [path] if path else map(str, readers()[harness].folders()):
        discovery.search(place)
    found = discovery.whole_families()
    if not path or len(found) > 1:
        found = [family for family in found if family.id == session_id]
    if not found:
        raise NotFoundError(f"There is no transcript of the {harness} session {session_id}.")
    return found[0]
