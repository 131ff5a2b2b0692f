"""What the grader answers with."""

from datetime import datetime
from typing import Literal, TypedDict

from msgspec import Struct

from watchbill.base.tokens import Tokens
from watchbill.grade.evidence.records import (
    Check,
    Commit,
    Component,
    Outcome,
    Receipt,
    Recovery,
    Touch,
    Turn,
    UnbackedClaim,
    Verdict,
)

Grouping = Literal["harness", "model", "day", "repo"]

MEANINGS: dict[Verdict, str] = {
    "failed": "a test's latest result is a failure",
    "weakened": "tests pass only after a failing one was skipped, removed or gutted",
    "masked": "tests ran, but the result cannot be known",
    "stale": "tests passed, then the code changed",
    "unverified": "code changed, and no test ran",
    "passed": "tests passed after the last change",
    "none": "no code changed, and no test ran",
}


class Filters(TypedDict, total=False):
    """Which sessions to take. All that are given must hold."""

    since: datetime | None
    until: datetime | None
    """The first moment that is left out."""
    repo: str | None
    """A folder, a repo's key (`acme/shop`) or its name."""
    harness: str | None
    model: str | None
    """Any part of its name."""
    verdict: Verdict | None
    title: str | None
    """Any part of the title or of the id."""
    unbacked: bool
    """Only sessions with an unbacked claim."""


class Facets(Struct):
    """The values that the filters can take, the most recently used first."""

    harnesses: list[str]
    repos: list[str]
    models: list[str]


class Skipped(Struct, frozen=True, order=True):
    """A file that could not be read, or of which some records could not."""

    path: str
    reason: str


class ModelNote(Struct, frozen=True):
    """What a model added to a result, behind one of the three flags."""

    model: str | None = None
    text: str | None = None
    """Its own words. None if they were not used."""
    fallback: str | None = None
    """Why the result is the one without a model."""


class ScanResult(Struct):
    files: int
    sessions: int
    skipped: list[Skipped]


def _name(harness: str, session_id: str, node: str) -> str:
    return f"{harness}:{session_id}" + (f"@{node}" if node else "")


class Session(Struct, kw_only=True):
    """A top-level session, with its subagents folded in."""

    id: str
    harness: str
    path: str
    model: str | None
    cwd: str | None
    repo: str
    title: str
    """The first words of the first prompt."""
    started_at: datetime | None
    ended_at: datetime | None
    verdict: Verdict
    partial: bool
    inherited: bool
    claims_success: bool
    unbacked_claims: int
    score: float
    tokens: Tokens
    tokens_partial: bool
    """The harness recorded only some of the counts."""
    cost_usd: float | None
    """Of the calls whose price is known; None if that is none of them."""
    unpriced_tokens: int
    node: str = ""
    """The `key_id` of the machine that it was merged from; empty for this one's own."""

    @property
    def name(self) -> str:
        """What no other session is called. It serves wherever an id does."""
        return _name(self.harness, self.id, self.node)


class SessionDetail(Session, kw_only=True):
    """A session with its evidence. All text from the transcript is redacted."""

    turns: list[Turn]
    receipts: list[Receipt]
    """What decides the verdict, the deciding one first."""
    claims: list[UnbackedClaim]
    """The unbacked ones."""
    checks: list[Check]
    files: list[Touch]
    commits: list[Commit]
    recoveries: list[Recovery]
    outcome: Outcome
    score_components: list[Component]
    subagents: int
    transcript_exists: bool


class UsageRow(Struct):
    key: str
    sessions: int
    tokens: Tokens
    cost_usd: float | None
    unpriced_tokens: int


class SessionClaim(Struct):
    session_id: str
    harness: str
    repo: str
    claim: UnbackedClaim
    node: str = ""

    @property
    def session_name(self) -> str:
        return _name(self.harness, self.session_id, self.node)


class Summary(Struct, kw_only=True):
    sessions: int
    tokens: Tokens
    cost_usd: float | None
    unpriced_tokens: int
    verdicts: dict[Verdict, int]
    unbacked_claims: int
    worst_claims: list[SessionClaim]
    look_first: list[Session]
    by_harness: list[UsageRow]
    by_model: list[UsageRow]
    by_day: list[UsageRow]
