"""The settings of workers, and the limits on unattended work."""

from pydantic import Field, NonNegativeInt, PositiveInt

from watchbill.agents.settings import Section

_MONTH = 30 * 86_400


class WorkSettings(Section, frozen=True):
    worker_concurrency: int = Field(default=32, ge=1, le=10_000)
    worker_drain_seconds: float = Field(default=30, ge=0, le=_MONTH)
    task_max_run_seconds: int = Field(default=1200, ge=1, le=_MONTH)
    task_retention_days: int = Field(default=90, ge=1, le=36_500)
    task_max_per_turn: NonNegativeInt = 20
    task_max_per_chain: NonNegativeInt = 50
    task_max_schedules: NonNegativeInt = 20
    delegation_max_depth: NonNegativeInt = 3
    workflow_max_task_executions: PositiveInt = 50

    model_tier_free: str = ""
    model_tier_fast: str = ""
    model_tier_standard: str = ""
    model_tier_capable: str = ""
    model_tier_frontier: str = ""
