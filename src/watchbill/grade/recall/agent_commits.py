"""The commits and pushes that agents made, and how the tests stood at each."""

from typing import Literal, Unpack

from msgspec import Struct, json

from watchbill.grade.evidence.records import Commit, Verdict
from watchbill.grade.index.database import connect
from watchbill.grade.recall.origins import CHOSEN, Chosen, Origin, Selection, age, in_period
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


class _Shipped(Struct):
    """The one part of an assessment that is needed. The rest is skipped, not decoded."""

    commits: list[Commit]


def commits(*, suspect: bool = False, limit: int | None = None, **filters: Unpack[Filters]) -> list[AgentCommit]:
    """Newest first. The filters on time and verdict apply to the commit. `suspect`: untested, or past the hooks."""
    verdict, found = filters.pop("verdict", None), {}
    with connect() as database:
        selection = Selection.of(database, filters).where("pk in (select session from commits)")
        rows = database.execute(
            f"select assessment, {CHOSEN} from sessions join details on session = pk where {selection.condition}"
            " order by ended_at desc, id",
            selection.values,
        )
        for encoded, *columns in rows:
            session = Chosen(*columns)
            for made in json.decode(encoded, type=_Shipped).commits:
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
