"""Where a chart's marks go. Places are percentages from its top left corner, so that it fits any width."""

import math
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from watchbill.web.filters import dollars, percent

if TYPE_CHECKING:
    from watchbill.grade import Rate, UsageRow

_LABELS = 4
"""As many as a phone has room for."""


class Period(IntEnum):
    """The last so many days, today included."""

    WEEK = 7
    MONTH = 30
    QUARTER = 90
    YEAR = 365

    @property
    def days(self) -> list[date]:
        today = datetime.now().astimezone().date()
        return [today - timedelta(ago) for ago in reversed(range(self))]

    @property
    def since(self) -> datetime:
        return datetime.combine(self.days[0], time()).astimezone()


class Tick(NamedTuple):
    at: float
    label: str


class Mark(NamedTuple):
    x: float
    y: float
    title: str
    interval: tuple[float, float] | None = None
    thin: bool = False


class Chart(NamedTuple):
    marks: list[Mark]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    step: float = 0
    """The width of a day."""


def cost_by_day(rows: Sequence["UsageRow"], period: Period) -> Chart:
    places, costs = _day_places(period), {row.key: row.cost_usd for row in rows if row.cost_usd}
    top = _round_above(max(costs.values(), default=0))
    marks = [
        Mark(places[day], _y(cost / top), f"{day}: {dollars(cost)}") for day, cost in costs.items() if day in places
    ]
    return Chart(marks, _day_ticks(period), _y_ticks(lambda share: _axis_dollars(share * top)), 100 / period)


def rate_by_day(rows: Sequence["Rate"], period: Period) -> Chart:
    places = _day_places(period)
    marks = [_rate_mark(row, places[row.key]) for row in rows if row.n and row.key in places]
    return Chart(marks, _day_ticks(period), _y_ticks(percent), 100 / period)


def rate_against_cost(rows: Sequence["Rate"]) -> Chart:
    """Each row needs a cost above 0. Costs differ by orders of magnitude, so their axis is logarithmic."""
    powers = [math.log10(row.cost_per_verified_usd or 1) for row in rows]
    least, most = math.floor(min(powers, default=0) - 0.05), math.ceil(max(powers, default=0) + 0.05)

    def x(power: float) -> float:
        return round(100 * (power - least) / (most - least), 2)

    labelled = range(least, most + 1, math.ceil((most - least) / _LABELS))
    ticks = [Tick(x(power), _axis_dollars(10.0**power)) for power in labelled]
    return Chart([_rate_mark(row, x(power)) for row, power in zip(rows, powers, strict=True)], ticks, _y_ticks(percent))


def _rate_mark(row: "Rate", x: float) -> Mark:
    low, high = row.interval or (0, 1)
    title = f"{row.key}: {row.verified} of {row.n} verified, {percent(row.rate)} ({percent(low)} to {percent(high)})"
    return Mark(x, _y(row.rate or 0), title, (_y(low), _y(high)), row.thin)


def _axis_dollars(amount: float) -> str:
    whole, _, cents = f"{amount:,.10f}".rstrip("0").partition(".")
    return f"${whole}.{cents:0<2}" if cents else f"${whole}"


def _y(share: float) -> float:
    return round(100 - 100 * share, 2)


def _y_ticks(label: Callable[[float], str]) -> list[Tick]:
    return [Tick(_y(share), label(share)) for share in (0, 0.5, 1)]


def _day_places(period: Period) -> dict[str, float]:
    return {str(day): round(100 * (number + 0.5) / period, 2) for number, day in enumerate(period.days)}


def _day_ticks(period: Period) -> list[Tick]:
    places, gap = _day_places(period), math.ceil(period / _LABELS)
    return [Tick(places[str(day)], f"{day.day} {day:%b}") for day in period.days[gap // 2 :: gap]]


def _round_above(most: float) -> float:
    magnitude: float = 10 ** math.floor(math.log10(most or 1))
    return next(top for factor in (1, 2, 4, 6, 8, 10) if (top := factor * magnitude) >= most)
