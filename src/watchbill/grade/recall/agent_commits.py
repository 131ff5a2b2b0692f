"""The commits and pushes that agents made, and how the tests stood at each."""

from typing import Literal, Unpack

from msgspec import Struct

from watchbill.grade.evidence.records import Verdict
from watchbill.grade.index.database import connect
from watchbill.grade.index.queries import assessment
from watchbill.grade.recall.origins import Origin, age, choose, in_period
from watchbill.grade.records import Filters


class AgentCommit(Struct, kw_only=True):
    """A commit or push that an agent made."""

    kind: Literal["commit", "push"]
    sha: str
    """Empty where git printed none."""
    subject: str
    verdict: Verdict
    """At that moment."""
    skipped_hooks: bool
    command: str
    model: str | None
    origin: Origin

    @property
    def suspect(self) -> bool:
        return self.skipped_hooks or self.verdict not in ("passed", "none")


def commits(*, suspect: bool = False, limit: int | None = None, **filters: Unpack[Filters]) -> list[AgentCommit]:
    """Newest first. The filters on time and verdict apply to the commit. `suspect`: untested, or past the hooks."""
    verdict, found = filters.pop("verdict", None), {}
    with connect() as database:
        database.execute("begin")
        shipping = {pk for (pk,) in database.execute("select distinct session from commits")}
        for session in (one for one in choose(database, filters) if one.pk in shipping):
            for made in assessment(database, session.pk).commits:
                at = made.receipt
                # A resumed session repeats its history. The original, which comes later here, takes its place.
                found[at.time or (at.path, at.line), made.kind, made.sha, made.subject] = AgentCommit(
                    kind=made.kind,
                    sha=made.sha,
                    subject=made.subject,
                    verdict=made.verdict,
                    skipped_hooks=made.skipped_hooks,
                    command=at.command,
                    model=session.model,
                    origin=session.origin(at.path, at.line, at.time),
                )
    kept = [
        commit
        for commit in reversed(found.values())
        if in_period(commit.origin, filters) and verdict in (None, commit.verdict) and (commit.suspect or not suspect)
    ]
    return sorted(kept, key=lambda commit: age(commit.origin))[:limit]
