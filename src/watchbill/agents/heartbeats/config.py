"""A heartbeat's settings, and the times at which they let it run."""

import re
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from watchbill.agents.catalogue.item import Typed
from watchbill.agents.catalogue.values import Fallbacks, Folded
from watchbill.agents.settings import Section, Settings
from watchbill.agents.tasks.task import MAX_FIELD_CHARS, Budget, Seconds
from watchbill.agents.tasks.times import Zone, default_zone
from watchbill.agents.turns.request import MAX_MESSAGE_CHARS

_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _clock_time(value: Any) -> time | None:
    if not value or isinstance(value, time):
        return value or None
    if match := re.fullmatch(r"([01]?[0-9]|2[0-4]):([0-5][0-9])(:00)?", str(value).strip()):
        return time(int(match[1]) % 24, int(match[2]))
    raise ValueError(f"{value!r} is not a time of day, such as 23:00")


def _hours(text: str) -> tuple[time, time] | None:
    start, end = map(_clock_time, text.replace("–", "-").partition("-")[::2])
    if text and not (start and end):
        raise ValueError("write a range, such as 23:00-07:00")
    return (start, end) if start and end else None


ClockTime = Annotated[time | None, BeforeValidator(_clock_time)]


class HeartbeatSettings(Section, frozen=True):
    heartbeat_quiet_hours: Annotated[tuple[time, time] | None, BeforeValidator(_hours)] = None
    heartbeat_default_prompt: str = "Check whether anything here needs attention."
    heartbeat_previous_conclusion_chars: NonNegativeInt = 500


class HeartbeatConfig(Typed, frozen=True, str_max_length=MAX_FIELD_CHARS):
    inert = frozenset({"workspace_id"})

    enabled: bool = False
    interval_minutes: int = Field(default=60, ge=1, le=366 * 1440)
    quiet_start: ClockTime = None
    quiet_end: ClockTime = None
    timezone: Zone = ""

    prompt: str = Field(default="", max_length=MAX_MESSAGE_CHARS)
    prompt_template_id: str = ""
    workspace_file_path: str = ""
    previous_result_max_chars: NonNegativeInt | None = None
    repetition_detection: bool = True
    model: str = ""
    model_provider_id: str = ""
    fallback_models: Fallbacks = ()
    max_run_seconds: Seconds | None = None
    budget: Budget = Budget()

    dispatch_results: bool = True
    dispatch_mode: Annotated[Literal["always", "optional"], Folded] = "always"
    trigger_response: bool = False

    workflow_id: str = ""
    workflow_session_mode: Annotated[Literal["isolated", "shared"], Folded] | None = None

    @model_validator(mode="after")
    def _whole_range(self) -> Self:
        if (self.quiet_start is None) != (self.quiet_end is None):
            raise ValueError("quiet_start and quiet_end go together")
        return self


class Timetable:
    def __init__(self, config: HeartbeatConfig, settings: Settings) -> None:
        own = (config.quiet_start, config.quiet_end) if config.quiet_start and config.quiet_end else None
        self._quiet = own or settings.section(HeartbeatSettings).heartbeat_quiet_hours
        self._zone = ZoneInfo(config.timezone or default_zone(settings))
        self._interval = timedelta(minutes=config.interval_minutes)

    def is_quiet(self, when: datetime) -> bool:
        """By the clock on the wall. The start is inside and the end outside, so equal times mean never."""
        if not self._quiet:
            return False
        (start, end), clock = self._quiet, when.astimezone(self._zone).time()
        return start <= clock < end if start <= end else not end <= clock < start

    def next_run(self, after: datetime) -> datetime:
        """The next multiple of the interval or, if that is in quiet hours, their end."""
        when = _EPOCH + ((after - _EPOCH) // self._interval + 1) * self._interval
        while self.is_quiet(when):  # Stepping in UTC is right across any change of the clocks.
            when += _MINUTE
        return when

    def after_failures(self, last_run: datetime, failures: int) -> datetime:
        """From the second failure running, each doubles the wait, up to a day."""
        wait = min(self._interval * 2 ** min(max(failures - 1, 0), 11), max(_DAY, self._interval))
        return self.next_run(last_run + wait - self._interval)
