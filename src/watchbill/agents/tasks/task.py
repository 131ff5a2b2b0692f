"""What a task is asked to do, and the record of one."""

import textwrap
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import UUID, uuid4, uuid5

from pydantic import Field

from watchbill.agents.catalogue.item import Typed
from watchbill.agents.catalogue.values import Fallbacks, Names
from watchbill.agents.tasks.times import Zone, next_time
from watchbill.agents.turns.request import MAX_MESSAGE_CHARS

Status = Literal["pending", "running", "complete", "failed", "cancelled", "active"]
"""`active` is a schedule, each of whose runs is a task of its own."""

OPEN = ("pending", "running", "active")

MAX_FIELD_CHARS = 10_000
"""Of any text in an order but its prompt."""

Seconds = Annotated[float, Field(gt=0, le=30 * 86_400)]


class Proof(Typed, frozen=True, populate_by_name=True, serialize_by_alias=True):
    """How an attempt is checked and counted."""

    verify: str = ""
    escalate: Names = ()
    task_class: str = Field(default="", alias="class")


class Execution(Typed, frozen=True):
    model_override: str = ""
    model_provider_id_override: str = ""
    fallback_models: Fallbacks = ()
    system_preamble: str = ""
    skills: Names = ()
    tools: Names = ()
    carapaces: Names = ()
    allowed_secrets: Names = ()


class Budget(Typed, frozen=True):
    usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    tokens: int | None = Field(default=None, ge=0, lt=2**63)


class Work(Proof, frozen=True):
    prompt: str = ""
    workspace_file_path: str = ""
    prompt_template_id: str = ""
    """The prompt is this file of the workspace, or else this template, or else `prompt`, as they are at run time."""
    title: str = Field(default="", max_length=500)
    bot_id: str = "default"
    task_type: str = Field(default="scheduled", max_length=50)
    recurrence: str = Field(default="", max_length=200)
    timezone: Zone = ""
    working_directory: str = ""
    model_override: str = ""
    execution_config: Execution = Execution()
    max_run_seconds: Seconds | None = None
    budget: Budget = Budget()
    trigger_rag_loop: bool = False
    """Give the bot one more turn, on the result."""
    dispatch_type: str = ""
    dispatch_config: dict[str, Any] | None = None


class TaskOrder(Work, frozen=True, str_max_length=MAX_FIELD_CHARS):
    """What a person or a bot may say of a new task."""

    prompt: str = Field(default="", max_length=MAX_MESSAGE_CHARS)
    channel_id: UUID | None = None
    scheduled_at: str = Field(default="", max_length=200)


class Call(Typed, frozen=True, str_strip_whitespace=False):
    name: str
    arguments: str


def _now() -> datetime:
    return datetime.now(UTC)


class Task(Work, frozen=True):
    """Stored as JSON, so it only gains fields with defaults."""

    id: UUID = Field(default_factory=uuid4)
    status: Status = "pending"
    channel_id: UUID
    correlation_id: UUID = Field(default_factory=uuid4)
    """The turn of its latest try."""
    session_id: UUID | None = None
    result: str | None = None
    error: str | None = None
    dispatch_error: str | None = None
    run_count: int = 0
    scheduled_at: datetime = Field(default_factory=_now)
    run_at: datetime | None = None
    completed_at: datetime | None = None
    created_at: datetime = Field(default_factory=_now)

    counted_from: datetime | None = None
    """The time from which a recurrence's intervals count."""
    schedule_id: UUID | None = None
    parent_task_id: UUID | None = None
    workflow_run_id: UUID | None = None
    root_id: UUID = Field(default_factory=uuid4)
    """Tasks with one root spend one budget, and count towards one limit."""
    made_by: str = ""
    made_in: UUID | None = None
    """The bot and the turn that asked for it."""
    depth: int = 0
    """How many times the work has been handed on."""

    isolated: bool = False
    """Each try has a new session."""
    in_session: UUID | None = None
    """Without either, it runs in the channel's active session."""
    earlier_tries: tuple[UUID, ...] = ()
    """The turns that failed at this work. With a check, it goes on in their session, where their evidence stands."""
    post_result: bool = False
    callback: "Task | None" = None
    """The turn that tells the delegating bot of the result."""
    call: Call | None = None
    """A tool call, made with no model."""
    protect: tuple[str, ...] = ()
    """Only for a working directory that will be thrown away, since changes to these paths are undone."""
    then: str = ""
    """The job that follows its end, where that is not the usual one."""

    @property
    def label(self) -> str:
        return self.title or textwrap.shorten(self.prompt[:200], 60, placeholder="…")

    @property
    def lane(self) -> UUID:
        return self.correlation_id if self.isolated else self.in_session or self.channel_id

    @property
    def next_job(self) -> str:
        """Empty if its result goes nowhere."""
        wanted = self.dispatch_type != "none" or self.post_result or self.callback or self.trigger_rag_loop
        return self.then or ("task_ended" if wanted else "")

    def next_run(self, after: datetime) -> datetime:
        """Of a schedule."""
        return next_time(self.recurrence, self.timezone, self.counted_from or after, after)

    def offspring(self, id: UUID, **fields: object) -> "Task":
        """A new task, due now, that is otherwise like this one."""
        state = ("status", "session_id", "result", "error", "dispatch_error", "run_count", "run_at", "completed_at")
        fresh = Task(channel_id=self.channel_id)
        cleared = (*state, "scheduled_at", "created_at", "recurrence", "counted_from", "schedule_id", "made_in")
        own = {"id": id, "correlation_id": uuid5(id, "turn"), "parent_task_id": self.id, "earlier_tries": ()}
        return self.model_copy(update={name: getattr(fresh, name) for name in cleared} | own | fields)

    def sequel(self, id: UUID, **fields: object) -> "Task":
        """A further turn of the same bot, as it is equipped, which is no try at this task and sets off no other."""
        work = ("prompt", "workspace_file_path", "prompt_template_id", "trigger_rag_loop", "call", "callback", "then")
        cleared = (*work, *Proof.model_fields, "workflow_run_id")
        blank = {name: Task.model_fields[name].default for name in cleared}
        execution = self.execution_config.model_copy(update={"system_preamble": ""})
        return self.offspring(id, **blank | {"task_type": "callback", "execution_config": execution} | fields)

    def public(self) -> dict[str, Any]:
        """Where results go may hold a key, so that is left out."""
        inner = {"counted_from", "made_in", "isolated", "in_session", "post_result", "callback", "then"}
        return self.model_dump(mode="json", exclude={"dispatch_config", "earlier_tries", *inner})
