"""Grouping transcripts into sessions."""

from collections.abc import Iterable

from msgspec import Struct

from watchbill.grade.adapters import ADAPTERS_VERSION
from watchbill.grade.adapters.sources import Source
from watchbill.grade.evidence import RULES_VERSION
from watchbill.grade.scanner.remains import Remains

GRADING_VERSION = f"{ADAPTERS_VERSION}.{RULES_VERSION}"


class Family(Struct, gc=False):
    """A session's transcripts: its own first, then those of its subagents at any depth."""

    harness: str
    id: str
    sources: list[Source]
    copies: list[Source]
    """Lesser copies of those. They are not graded, and add only the model calls that the others lack."""
    remains: list[Remains] = []
    """Of the subagents whose transcripts are gone. The index supplies them."""

    @property
    def orphaned(self) -> bool:
        """Only subagents were found. Their tokens count, but they are no session."""
        return bool(self.sources[0].parent)

    @property
    def size(self) -> int:
        return sum(source.size for source in self.sources + self.copies)

    @property
    def paths(self) -> set[str]:
        return {source.path for source in self.sources + self.copies}

    def supersedes(self, earlier: "Family") -> bool:
        """Whether a file is new or changed, or its equal stands in for one. Else all that was graded stays."""
        paths = {(one.id, one.part, one.size): one.path for one in earlier.sources}
        stands_in = any(paths.get((one.id, one.part, one.size), one.path) != one.path for one in self.sources)
        return stands_in or not self._stamps() <= earlier._stamps()

    def _stamps(self) -> set[tuple[str, str, str]]:
        return {(source.id, source.path, source.stamp) for source in self.sources + self.copies}


def families(wanted: Iterable[Source], among: list[Source]) -> list[Family]:
    """The sessions that the `wanted` transcripts belong to, each with all that it has `among` these."""
    parents = {(one.harness, one.id): one.parent for one in _best_first(one for one in among if one.parent)}

    def session_of(source: Source) -> tuple[str, str]:
        agent, seen = (source.harness, source.id), set()
        while agent in parents and agent not in seen:
            seen.add(agent)
            agent = source.harness, parents[agent]
        return agent

    members: dict[tuple[str, str], list[Source]] = {session_of(source): [] for source in wanted}
    for source in among if members else ():
        if (session := session_of(source)) in members:
            members[session].append(source)
    return [_family(harness, session, found) for (harness, session), found in members.items() if found]


def _best_first(sources: Iterable[Source]) -> list[Source]:
    return sorted(sources, key=lambda source: (-source.rank, -source.size, source.path))


def _family(harness: str, session: str, sources: list[Source]) -> Family:
    best: dict[tuple[str, str], Source] = {}
    copies = [
        source for source in _best_first(sources) if best.setdefault((source.id, source.part), source) is not source
    ]
    ordered = sorted(best.values(), key=lambda source: (bool(source.parent), source.id, source.part))
    return Family(harness, session, ordered, copies)
