"""What a graded session is stored as."""

from typing import Any

from msgspec import Struct

from watchbill.base.tokens import Tokens
from watchbill.grade.evidence.records import Assessment, Verdict
from watchbill.grade.records import Skipped
from watchbill.grade.scanner.families import Family


class Call(Struct, gc=False, array_like=True):
    """One model call. It is stored by position: new fields go at the end, with defaults."""

    time: float
    model: str
    provider: str | None
    attempt: str
    tokens: Tokens
    hour_writes: int
    summed: bool
    recorded_cost: float | None
    speed: str = ""


Calls = dict[str, dict[str, Call]]
"""By file, then by key. When one of a session's files is deleted, its calls stay."""

SpendRow = tuple[int, str, str, int, int, int, int, float | None, int]
TouchRow = tuple[str, str, int, float]
CommitRow = tuple[str, str, str, bool, float]


class Attempt(Struct, gc=False):
    """What rates count. Its model and cost are in the `spend` rows that bear its id."""

    id: str
    task_class: str
    started_at: float
    verdict: Verdict
    inherited: bool
    changed_code: bool
    unbacked_claims: int
    checked: bool
    """The user named a check."""


class Graded(Struct):
    """A session ready to be stored. Workers do the encoding, since only one process can store."""

    family: Family
    row: dict[str, Any]
    """The columns of `sessions`."""
    skipped: list[Skipped]
    assessment: bytes
    notes: bytes
    calls: bytes
    keys: set[int]
    spend: list[SpendRow]
    attempts: list[Attempt]
    touches: list[TouchRow]
    commits: list[CommitRow]


def touch_rows(assessment: Assessment) -> list[TouchRow]:
    return [(file.path, file.action, file.count, file.receipt.time) for file in assessment.files]


def commit_rows(assessment: Assessment) -> list[CommitRow]:
    return [(one.kind, one.sha, one.verdict, one.skipped_hooks, one.receipt.time) for one in assessment.commits]
