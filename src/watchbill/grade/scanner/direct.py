"""Reading transcripts themselves, rather than what the index keeps of them."""

import os
from collections.abc import Iterator
from pathlib import Path

from watchbill.base.errors import NotFoundError
from watchbill.grade.events import AttemptStart, Command, Event, Result
from watchbill.grade.evidence.fold import Fold
from watchbill.grade.evidence.records import Assessment
from watchbill.grade.index.queries import show, stored_family
from watchbill.grade.scanner.discovery import Discovery
from watchbill.grade.scanner.grading import read_family
from watchbill.grade.scanner.stream import all_events
from watchbill.grade.scanner.update import existing


def assess(path: str | Path, *, from_attempt: str | None = None) -> Assessment:
    """Grade the session in one transcript file, with its subagents. The index is not used, and nothing is redacted.

    With `from_attempt`, whatever came before the attempt of that id has no say.
    """
    discovery = Discovery()
    discovery.search(existing(path))
    found = discovery.whole_families()
    if len(found) != 1:
        problems = [one.reason for one in discovery.unreadable] + [file.problem for file in discovery.files.values()]
        reason = next(filter(None, problems), f"it holds {len(found)} sessions")
        raise NotFoundError(f"{path}: {reason}.", "Name the transcript of one session.")
    whole = read_family(found[0], live=True)[0]
    if from_attempt is None or not whole.attempts:
        return whole.fold.assessment()
    fold, earlier = Fold(cwd=whole.fold.cwd), True
    for event in all_events(found[0].sources):
        earlier = earlier and not (isinstance(event, AttemptStart) and event.id == from_attempt)
        if not earlier:
            fold.feed(event)
    return fold.assessment()


def assess_at(session_id: str, time: float) -> Assessment:
    """An indexed session's state at a moment, in seconds since the epoch. A command dates from its start."""
    fold, begun = Fold(cwd=show(session_id).cwd or ""), set()
    for event in timeline(session_id):
        if event.at.time <= time or (isinstance(event, Result) and event.id in begun):
            fold.feed(event)
            if isinstance(event, Command):
                begun.add(event.id)
    return fold.assessment()


def timeline(session_id: str) -> Iterator[Event]:
    """An indexed session's events in time order, read again from its files. Nothing is redacted."""
    sources = stored_family(session_id).sources
    if not os.path.exists(sources[0].path):
        raise NotFoundError(f"The transcript {sources[0].path} is gone.", "`grade show` has its verdict and receipts.")
    return all_events(sources)
