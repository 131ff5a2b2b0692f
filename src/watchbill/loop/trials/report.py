"""What a trial found. Its figures come from the grader and the fleet, in the same way as the feed's."""

from collections.abc import Sequence
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from watchbill import fleet, grade
from watchbill.agents import Task
from watchbill.base.home import transcripts
from watchbill.loop.feed import measurements_of, outcome_of
from watchbill.loop.verification import NOT_VERIFIED


class TrialAttempt(Struct):
    task: str
    model: str
    verdict: str | None
    """None if something other than the model stopped it, such as the budget. It then counts neither way."""
    session_id: UUID | None = None
    run_id: str | None = None
    cost_usd: float | None = None
    error: str | None = None


class Refusal(Struct):
    task: str
    reason: str


class TrialResult(Struct):
    id: UUID
    models: "list[fleet.Outcomes]"
    """In the order given. A model that finished no attempt has no row."""
    attempts: list[TrialAttempt]
    refused: list[Refusal]

    @property
    def unfinished(self) -> list[TrialAttempt]:
        return [attempt for attempt in self.attempts if attempt.verdict is None]


def is_finished(task: Task) -> bool:
    """Running out of time is the model's own failure. A spent budget or a provider's error is not."""
    return task.status == "complete" or (task.error or "").startswith((NOT_VERIFIED, "It timed out"))


def report(id: UUID, ended: Sequence[tuple[str, str, Task | str]], refused: list[Refusal]) -> TrialResult:
    """`ended` has the name of each attempt's task and model, and the runtime's task or the reason for none."""
    tasks = [task for _, _, task in ended if isinstance(task, Task) and is_finished(task)]
    grade.scan([transcripts()] if tasks else [])
    run_ids = {str(task.correlation_id) for task in tasks}
    graded = {one.id: one for one in grade.attempts(harness="watchbill") if one.id in run_ids}
    measured = measurements_of(graded.values())
    attempts, rows = [], []
    for name, model, task in ended:
        if isinstance(task, str):
            attempts.append(TrialAttempt(name, model, None, error=task))
        elif attempt := graded.get(str(task.correlation_id)):
            rows.append(replace(outcome_of(attempt, measured[attempt.id]), model=model))
            attempts.append(
                TrialAttempt(name, model, attempt.verdict, task.session_id, attempt.id, rows[-1].cost_usd, task.error)
            )
        else:
            attempts.append(TrialAttempt(name, model, None, task.session_id, error=task.error or "It was cancelled."))
    order = [model for _, model, _ in ended]
    by_model = sorted(fleet.added_up(rows, lambda row: (row.model,)), key=lambda row: order.index(row.model))
    return TrialResult(id, by_model, attempts, refused)
