"""A session's events in time order, its subagents' work among them."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from watchbill.grade.adapters import readers
from watchbill.grade.adapters.reader import Reader
from watchbill.grade.adapters.sources import Source
from watchbill.grade.events import Event, Interruption, Prompt, Reply, Usage
from watchbill.grade.scanner.remains import Remains


class OutOfOrderError(Exception):
    """What was added to one of a session's files happened before something already read from another."""


def open_readers(sources: list[Source]) -> list[Reader]:
    family = [source.id for source in sources]
    return [readers()[source.harness](source, family) for source in sources]


def all_events(sources: list[Source]) -> Iterator[Event]:
    agents = open_readers(sources)
    return chain(merged_events(agents), last_events(agents))


def merged_events(agents: list[Reader], remains: Iterable[Remains] = (), after: float | None = None) -> Iterator[Event]:
    """What the readers have yet to read. With `after`, raises `OutOfOrderError` unless it all comes later."""
    streams = [_work_of(reader) if reader.source.parent else chain.from_iterable(reader.read()) for reader in agents]
    streams += [iter(gone.events()) for gone in remains]
    if len(streams) == 1:
        return streams[0]
    merged = heapq.merge(*streams, key=attrgetter("at.time"))
    first = next(merged, None)
    if first and after is not None and first.at.time <= after:
        raise OutOfOrderError
    return chain([first] if first else [], merged)


def last_events(agents: list[Reader]) -> Iterator[Event]:
    """What the end of each transcript settles. A subagent's unanswered call must not follow the closing message."""
    for reader in agents:
        yield from (event for event in reader.finish() if not reader.source.parent or isinstance(event, Usage))


def _work_of(subagent: Reader) -> Iterator[Event]:
    """What a subagent says and is told is no part of the session's turns. Its loss does not sink the session."""
    try:
        for batch in subagent.read():
            yield from [event for event in batch if not isinstance(event, (Prompt, Reply, Interruption))]
    except (OSError, ValueError) as error:
        subagent.skip("the file", error)
