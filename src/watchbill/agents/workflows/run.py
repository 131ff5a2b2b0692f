"""A run of a workflow, as a state machine. It touches nothing: the caller stores it, and runs its steps."""

from datetime import UTC, datetime
from typing import Any, Literal
from uuid import UUID, uuid4, uuid5

from pydantic import BaseModel, Field

from watchbill.agents.catalogue.item import Typed
from watchbill.agents.tasks.task import MAX_FIELD_CHARS, Budget, Task
from watchbill.agents.tools.dispatch import INTERRUPTED
from watchbill.agents.workflows.definition import Condition, SessionMode, Step, StepStatus, Value, Workflow
from watchbill.base.errors import ConflictError, NotFoundError

RunStatus = Literal["running", "awaiting_approval", "complete", "failed", "cancelled"]


class Trigger(Typed, frozen=True, str_max_length=MAX_FIELD_CHARS):
    params: dict[str, Any] = Field(default_factory=dict)
    bot_id: str = ""
    channel_id: UUID | None = None
    session_mode: SessionMode | None = None


def _now() -> datetime:
    return datetime.now(UTC)


class StepState(BaseModel):
    id: str
    status: StepStatus = "pending"
    task_id: UUID | None = None
    correlation_id: UUID | None = None
    result: str | None = None
    error: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    retry_count: int = 0
    decided_by: str | None = None
    """Who approved or skipped it."""


class Run(BaseModel):
    """Stored as JSON, so it only gains fields with defaults."""

    id: UUID = Field(default_factory=uuid4)
    workflow_id: str
    definition: Workflow
    params: dict[str, Value]
    bot_id: str
    channel_id: UUID
    session_mode: SessionMode
    session_id: UUID | None = None
    """Where shared steps run, if that is not the channel's active session."""
    posts_progress: bool
    triggered_by: str

    revision: int = 0
    status: RunStatus = "running"
    current_step_index: int = 0
    step_states: list[StepState]
    tries: int = 0
    most_tries: int
    earlier_tries: dict[str, list[UUID]] = Field(default_factory=dict)
    """By step, the turns of its tries that failed."""
    error: str | None = None
    created_at: datetime = Field(default_factory=_now)
    completed_at: datetime | None = None

    # Its steps' tasks inherit these.
    root_id: UUID | None = None
    depth: int = 0
    made_by: str = ""
    made_in: UUID | None = None
    budget: Budget
    dispatch_type: str = ""
    dispatch_config: dict[str, Any] | None = None

    @property
    def step(self) -> Step:
        return self.definition.step(self.current_step_index)

    @property
    def state(self) -> StepState:
        return self.step_states[self.current_step_index]

    def values(self) -> dict[str, object]:
        """What templates may name."""
        return self.params | {f"steps.{state.id}.{name}": value for state in self.step_states for name, value in state}

    def public(self) -> dict[str, Any]:
        inner = {"revision", "tries", "most_tries", "posts_progress", "root_id", "depth", "made_in", "dispatch_config"}
        return self.model_dump(mode="json", exclude={"earlier_tries", *inner})

    def proceed(self) -> None:
        """Go to the first step that is pending and wanted, and start it or wait at its gate. Without one, end."""
        for index, state in enumerate(self.step_states):
            self.current_step_index = index
            if state.status == "failed" and self.step.on_failure == "abort":
                self._end("failed", _failure(state))
                return
            if state.status != "pending":
                continue
            if not self._holds(self.step.when):
                state.status, state.completed_at = "skipped", _now()
                continue
            if self.step.requires_approval and state.decided_by is None:
                self.status = "awaiting_approval"
            elif self.tries >= self.most_tries:
                self._end("failed", f"It has run {self.tries} steps, the limit (WORKFLOW_MAX_TASK_EXECUTIONS).")
            else:
                self._start(state)
            return
        failed = next((state for state in self.step_states if state.status == "failed"), None)
        self._end("failed" if failed else "complete", _failure(failed) if failed else None)

    def settle(self, task: Task) -> None:
        """Take in the end of the current step's task."""
        step, state = self.step, self.state
        state.status = "done" if task.status == "complete" else "failed"
        state.result = (task.result or "")[: step.result_max_chars]
        state.error = "Its task was cancelled." if task.status == "cancelled" else task.error
        state.correlation_id, state.completed_at = task.correlation_id, _now()
        # A call that was cut off may have taken effect, so only a person may have it made again.
        if task.status == "failed" and task.error != INTERRUPTED and state.retry_count < step.retries:
            self._reopen(self.current_step_index)
        self.proceed()

    def decide(self, index: int, *, approved: bool, by: str) -> None:
        state = self._state_at(index)
        if self.status != "awaiting_approval" or index != self.current_step_index:
            decided = f"was decided by {state.decided_by}" if state.decided_by else "is not waiting for approval"
            raise ConflictError(f"The step {state.id!r} {decided}.", f"The run is {self.status}.")
        state.decided_by = by
        if not approved:
            state.status, state.completed_at = "skipped", _now()
        self.proceed()

    def retry(self, index: int) -> None:
        """Reopen a failed run at a failed step. Steps that are done do not run again; conditions are tested anew."""
        state = self._state_at(index)
        if self.status != "failed" or state.status != "failed":
            cause = f"The run is {self.status}, and its step {state.id!r} is {state.status}."
            raise ConflictError(cause, "Only a failed step of a failed run can be retried.")
        self._reopen(index)
        for later in self.step_states[index + 1 :]:
            if later.status == "skipped" and later.decided_by is None:
                later.status, later.completed_at = "pending", None
        self.error = self.completed_at = None
        self.proceed()

    def cancel(self) -> None:
        if self.completed_at:
            raise ConflictError(f"The run is {self.status}.", "It cannot be cancelled.")
        if self.state.status == "running":
            self.state.status, self.state.error, self.state.completed_at = "failed", "The run was cancelled.", _now()
        self._end("cancelled", None)

    def _state_at(self, index: int) -> StepState:
        if not 0 <= index < len(self.step_states):
            raise NotFoundError(f"The run has no step {index}.", "Steps are counted from 0.")
        return self.step_states[index]

    def _start(self, state: StepState) -> None:
        self.status, self.tries = "running", self.tries + 1
        state.status, state.task_id, state.started_at = "running", uuid5(self.id, str(self.tries)), _now()

    def _reopen(self, index: int) -> None:
        state = self.step_states[index]
        self.earlier_tries.setdefault(state.id, []).extend(filter(None, [state.correlation_id]))
        state.status, state.retry_count = "pending", state.retry_count + 1
        state.result = state.error = state.completed_at = state.correlation_id = None

    def _end(self, status: RunStatus, error: str | None) -> None:
        self.status, self.error, self.completed_at = status, error, _now()

    def _holds(self, when: Condition) -> bool:
        """The first of these keys decides. A condition of any other shape never holds."""
        if when.all is not None:
            return all(map(self._holds, when.all))
        if when.any is not None:
            return any(map(self._holds, when.any))
        if when.unless is not None:
            return not self._holds(when.unless)
        if when.param is not None:
            return when.param in self.params and (when.equals is None or self._equals(when.param, when.equals))
        if state := next((state for state in self.step_states if state.id == when.step), None):
            output = (state.result or "").casefold()
            return (
                when.status in (None, state.status)
                and (when.output_contains or "").casefold() in output
                and not (when.output_not_contains and when.output_not_contains.casefold() in output)
            )
        return not when.model_dump(exclude_none=True)

    def _equals(self, name: str, value: object) -> bool:
        try:
            return self.params[name] == self.definition.params[name].coerce(value)
        except ValueError:
            return False


def _failure(state: StepState) -> str:
    return f"The step {state.id!r} failed. {state.error}"
