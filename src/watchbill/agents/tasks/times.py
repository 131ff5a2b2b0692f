"""Times and recurrences as people write them."""

import re
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator
from tzlocal import get_localzone_name

from watchbill.agents.settings import Settings
from watchbill.base.errors import UsageError

_INTERVAL = re.compile(r"\+?\s*([0-9]{1,7})\s*(s|m|h|d|w|(?:sec(?:ond)?|min(?:ute)?|hour|day|week)s?)", re.I | re.A)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_FURTHEST = timedelta(days=36_500)
_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def _known_zone(name: str) -> str:
    try:
        return name and ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        if spelt := {known.lower(): known for known in available_timezones()}.get(name.lower()):
            return spelt
        raise ValueError(f"{name!r} is not the name of a time zone, such as Europe/Lisbon") from None


Zone = Annotated[str, AfterValidator(_known_zone)]


def default_zone(settings: Settings) -> str:
    """By name, so that it can be stored: the worker may be on a machine in another zone."""
    return settings.timezone.key if settings.timezone else get_localzone_name() or "UTC"


def moment(text: str, zone: str, now: datetime) -> datetime:
    """`+10m` from now, or ISO 8601, which without an offset is in the zone."""
    try:
        if match := _INTERVAL.fullmatch(text):
            time = now + _length(match)
        else:
            time = datetime.fromisoformat(text.upper())
            time = (time if time.tzinfo else time.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a time.", "Write +30m, +2h, +1d, or 2031-05-04T09:30.") from None
    if abs(time - now) > _FURTHEST:
        raise UsageError(f"{text!r} is more than a hundred years from now.")
    return time


def next_time(recurrence: str, zone: str, first: datetime, after: datetime) -> datetime:
    """The earliest time after `after`, so the times that were missed are not made up one by one.

    An interval counts from `first`. Days and weeks keep its time on the zone's clock, as cron does.
    """
    if match := _INTERVAL.fullmatch(recurrence):
        length = _length(match)
        if not timedelta() < length <= _FURTHEST:
            raise UsageError(f"The interval {recurrence!r} is zero, or more than a hundred years.")
        start = first.astimezone(ZoneInfo(zone) if match[2][0] in "dwDW" else UTC)
        times = (start + length * number for number in count((after - first) // length))
        return next(time for time in (time.astimezone(UTC) for time in times) if time > after)
    try:
        cron = CronSim(_NAMED.get(recurrence.lower(), recurrence), after.astimezone(ZoneInfo(zone)))
        return next(time for time in (time.astimezone(UTC) for time in cron) if time > after)
    except (CronSimError, StopIteration, ValueError) as error:
        raise UsageError(
            f"{recurrence!r} is not a recurrence ({str(error).lower() or 'it never comes'}).",
            "Write an interval such as +1h or +1d, or cron such as '0 9 * * mon-fri'.",
        ) from None


def _length(interval: re.Match[str]) -> timedelta:
    return timedelta(seconds=int(interval[1]) * _SECONDS[interval[2][0].lower()])
