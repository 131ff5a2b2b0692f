"""The records under `.seedrop/view/`, as Seedrop writes them."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta

from watchbill.coord.records import Record, RelativePath, Text, Time, Uuid, Versioned, epoch_ms, length, now_ms

Confidence = Annotated[float, Meta(ge=0, le=1)]
Priority = Annotated[int, Meta(ge=1)]
Level = Literal["L0", "L1", "L2", "L3", "L4"]
FileKind = Literal["source", "test", "doc", "config", "data", "asset", "other"]
SignalType = Literal["claim", "lock"]
CheckStatus = Literal["passed", "failed", "skipped"]
ValidationStatus = Literal[CheckStatus, "unknown"]
RunOutcome = Literal["completed", "blocked", "failed"]
TaskStatus = Literal["open", "claimed", "in_progress", "blocked", "done", "dropped"]

TASK_LIMITS = {
    "title": 120,
    "description": 2000,
    "dedup_key": 200,
    "assigned_note": 500,
    "decline_reason": 500,
    "drop_reason": 500,
}


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9._-]+", "-", text.lower()).strip("-")[:80]


class File(Record, gc=False):
    """Checked without patterns, which would double the time of a sync. No file is ever opened by this `path`."""

    path: Text
    kind: FileKind
    size_bytes: Annotated[int, Meta(ge=0)]
    hash: Annotated[str, Meta(min_length=64, max_length=64)]
    purpose: Text | None = None
    owner: Text | None = None
    confidence: Confidence | None = None


class PathPurpose(Record):
    path: RelativePath
    purpose: Text
    owner: Text | None = None
    confidence: Confidence | None = None


class RecommendedRead(Record):
    path: RelativePath
    reason: Text
    priority: Priority


class Manifest(Versioned, kw_only=True):
    workspace_id: Text
    root: Literal["."]
    updated_at: Time
    files: list[File]
    path_purposes: list[PathPurpose] | None = None
    recommended_reads: list[RecommendedRead]


class Validation(Record):
    status: ValidationStatus
    commands: list[Text]
    notes: Text | None = None


class GitStatus(Record):
    is_repo: bool
    is_dirty: bool
    uncommitted_count: int
    uncommitted_paths: list[Text] | None = None


class Packet(Versioned):
    """A continuity packet: the handoff that one agent leaves for the next."""

    id: Uuid
    created_at: Time
    agent: Text
    mission: Text
    summary: Text
    decisions: list[Text]
    assumptions: list[Text]
    open_threads: list[Text]
    validation: Validation
    changed_paths: list[RelativePath]
    git_status: GitStatus | None = None

    @property
    def file_name(self) -> str:
        return f"{re.sub('[-:.]', '', self.created_at).replace('T', '_')}_{_slug(self.mission)}.json"


class Signal(Record):
    """A lease. What is ours (the worktree, and warnings for the claimant) lies in the open `details`."""

    id: Uuid
    type: SignalType
    target: RelativePath
    owner: Text
    created_at: Time
    expires_at: Time
    intent: Text
    recovery: Text | None = None
    details: dict[str, Any] | None = None

    @property
    def file_name(self) -> str:
        return f"{self.type}_{_slug(self.target)}_{self.id}.json"

    @property
    def live(self) -> bool:
        return epoch_ms(self.expires_at) > now_ms()

    @property
    def worktree(self) -> str | None:
        return (self.details or {}).get("worktree")

    @property
    def warnings(self) -> list[str]:
        """Overlaps in other worktrees, and expired leases taken over, when this one was last claimed."""
        warnings: list[str] = (self.details or {}).get("warnings", [])
        return warnings


class ArchivedSignal(Signal, kw_only=True):
    archived_at: Time


class Check(Record):
    command: Text
    status: CheckStatus
    recorded_at: Time
    notes: Text | None = None


class Action(Record, kw_only=True):
    kind: Literal["command", "read", "write", "verify", "handoff", "decide"]
    command: Text | None = None
    path: RelativePath | None = None
    risk: Literal["low", "medium", "high"]
    requires_human: bool
    reason: Text

    @classmethod
    def to_run(cls, command: str, reason: str) -> "Action":
        return cls(kind="command", command=command, risk="low", requires_human=False, reason=reason)


class Step(Record):
    summary: Text
    recorded_at: Time
    changed_paths: list[RelativePath]


class Run(Versioned, kw_only=True):
    run_id: Uuid
    agent_id: Text
    goal: Text
    status: Literal["in_progress", RunOutcome]
    started_at: Time
    updated_at: Time
    finished_at: Time | None = None
    steps: list[Step]
    decisions: list[Text]
    assumptions: list[Text]
    open_threads: list[Text]
    changed_paths: list[RelativePath]
    validation: list[Check]
    next_actions: list[Action]
    cause: Text | None = None
    swept: bool | None = None

    @property
    def id(self) -> str:
        return self.run_id

    @property
    def created_at(self) -> str:
        return self.started_at

    @property
    def file_name(self) -> str:
        return f"{self.run_id}.json"


class Task(Versioned, kw_only=True):
    task_id: Uuid
    title: Text
    description: str | None = None
    dedup_key: Text | None = None
    status: TaskStatus
    owner: Text | None = None
    assigned_by: Text | None = None
    assigned_note: Text | None = None
    decline_reason: Text | None = None
    drop_reason: Text | None = None
    from_knowledge: Text | None = None
    created_at: Time
    updated_at: Time
    blocked_by: list[Uuid] | None = None
    related_runs: list[Uuid]
    related_handoffs: list[Uuid] | None = None

    def __post_init__(self) -> None:
        for field, limit in TASK_LIMITS.items():
            if (text := getattr(self, field)) and len(text) > limit // 2 and (found := length(text)) > limit:
                raise ValueError(f"`{field}` has {found} characters, and the limit is {limit}")

    @property
    def id(self) -> str:
        return self.task_id

    @property
    def file_name(self) -> str:
        return f"{self.task_id}.json"

    @property
    def finished(self) -> bool:
        return self.status in ("done", "dropped")


class LegacyHandoff(Versioned, kw_only=True):
    """Only ever read: a sync turns a pending one into a task."""

    handoff_id: Uuid
    created_at: Time
    updated_at: Time
    source_agent: Text
    recipient: Text
    related_run_id: Uuid | None = None
    summary: Text
    status: Literal["pending", "accepted"]
    accepted_at: Time | None = None
    accepted_by: Text | None = None
    files_changed: list[RelativePath]
    validation: list[Check]
    blockers: list[Text]
    risks: list[Text]
    open_threads: list[Text]
    next_actions: list[Action]

    @property
    def id(self) -> str:
        return self.handoff_id

    @property
    def file_name(self) -> str:
        return f"{self.handoff_id}.json"


class ResolvedThread(Record):
    id: Text
    packet_id: Text
    thread: Text
    resolved_at: Time
    note: str | None = None


class ResolvedThreads(Versioned):
    resolved: list[ResolvedThread]
