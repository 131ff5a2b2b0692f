"""The settings of workers, and the limits on unattended work."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from watchbill.agents.settings import Section


class WorkSettings(Section, frozen=True):
    worker_concurrency: PositiveInt = 32
    worker_drain_seconds: NonNegativeFloat = 30
    task_max_run_seconds: PositiveInt = 1200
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
