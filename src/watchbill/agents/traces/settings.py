"""The settings of traces."""

from pydantic import Field, PositiveInt

from watchbill.agents.settings import Section


class TraceSettings(Section, frozen=True):
    trace_retention_days: int = Field(default=90, ge=1, le=36_500)
    trace_max_events: PositiveInt = 2_000_000
