"""How often work ends verified, and what one verified outcome costs."""

import math
from collections import defaultdict
from typing import Literal, Unpack, get_args

from msgspec import Struct

from watchbill.base.errors import UsageError
from watchbill.grade.index.database import connect
from watchbill.grade.index.filters import SESSIONS, where
from watchbill.grade.records import Filters

RateGrouping = Literal["model", "harness", "repo", "task_class"]

_Z_95 = 1.959964
_ATTEMPTS = """
    select coalesce(nullif(iif(a.id = '', s.model, spent.model), ''), s.model, 'unknown') as attempt_model,
        harness, repo, task_class,
        case
            when checked and a.verdict != 'passed' then 'unverified'
            when not changed_code then 'no_change'
            when a.verdict = 'passed' then 'verified'
            when a.verdict = 'failed' and a.inherited then 'inherited'
            else 'unverified'
        end,
        cost, coalesce(unpriced, 0)
    from (select * from sessions where listed and {sessions}) s join attempts a on a.session = pk
    left join (
        select session, attempt, model, max(tokens), sum(cost) as cost, sum(unpriced) as unpriced from (
            select session, attempt, model, sum(input + output + cache_read + cache_write) as tokens,
                sum(cost_usd) as cost, sum(unpriced_tokens) as unpriced
            from spend group by 1, 2, 3
        ) group by 1, 2
    ) spent on spent.session = pk and spent.attempt = a.id
    where {attempts}
"""
"""Where the user named a check, passing it was the task: neither idleness nor an earlier failure excuses a miss."""
_OF_ATTEMPTS = {
    "since": "iif(a.started_at, a.started_at, s.started_at) >= :since",
    "until": "iif(a.started_at, a.started_at, s.started_at) < :until",
    "model": "instr(lower(attempt_model), lower(:model))",
    "verdict": "a.verdict = :verdict",
}


class _Attempt(Struct, gc=False):
    model: str
    harness: str
    repo: str
    task_class: str
    standing: Literal["verified", "unverified", "no_change", "inherited"]
    cost_usd: float | None
    unpriced_tokens: int


class SetApart(Struct):
    n: int
    cost_usd: float | None


class Rate(Struct, kw_only=True):
    key: str
    n: int
    """The attempts that count: all but those set apart."""
    verified: int
    """Those that ended `passed`."""
    rate: float | None
    interval: tuple[float, float] | None
    """Wilson's, at 95%."""
    thin: bool
    """`n` is below `min_n`."""
    cost_usd: float | None
    """Of all `n`, the failed ones too."""
    cost_per_verified_usd: float | None
    unpriced_tokens: int
    """Above 0, both costs are too low."""
    no_change: SetApart
    inherited: SetApart
    """They failed only on tests that failed before their first edit."""


class Rates(Struct):
    by: RateGrouping
    min_n: int
    overall: Rate
    rows: list[Rate]
    """The best attested first."""


def rates(by: RateGrouping = "model", *, min_n: int = 20, **filters: Unpack[Filters]) -> Rates:
    """An attempt belongs to the moment when it started, and to the model that did most of its work."""
    if by not in get_args(RateGrouping):
        raise UsageError(f"Rates cannot be grouped by {by!r}.", f"Choose one of: {', '.join(get_args(RateGrouping))}.")
    of_sessions, values = where(filters, SESSIONS | dict.fromkeys(_OF_ATTEMPTS, "true"))
    of_attempts, _ = where(filters, dict.fromkeys(SESSIONS, "true") | _OF_ATTEMPTS)
    with connect() as database:
        query = _ATTEMPTS.format(sessions=of_sessions, attempts=of_attempts)
        attempts = [_Attempt(*row) for row in database.execute(query, values)]
    groups = defaultdict(list)
    for attempt in attempts:
        groups[getattr(attempt, by)].append(attempt)
    rows = [_rate(key, group, min_n) for key, group in groups.items()]
    return Rates(by, min_n, _rate("all", attempts, min_n), sorted(rows, key=lambda row: (-row.n, row.key)))


def _rate(key: str, attempts: list[_Attempt], min_n: int) -> Rate:
    by_standing = defaultdict(list)
    for attempt in attempts:
        by_standing[attempt.standing].append(attempt)
    counted = by_standing["verified"] + by_standing["unverified"]
    n, verified, cost = len(counted), len(by_standing["verified"]), _cost(counted)
    return Rate(
        key=key,
        n=n,
        verified=verified,
        rate=round(verified / n, 4) if n else None,
        interval=_wilson(verified, n) if n else None,
        thin=n < min_n,
        cost_usd=cost,
        cost_per_verified_usd=round(cost / verified, 9) if verified and cost is not None else None,
        unpriced_tokens=sum(attempt.unpriced_tokens for attempt in counted),
        no_change=SetApart(len(by_standing["no_change"]), _cost(by_standing["no_change"])),
        inherited=SetApart(len(by_standing["inherited"]), _cost(by_standing["inherited"])),
    )


def _cost(attempts: list[_Attempt]) -> float | None:
    known = [attempt.cost_usd for attempt in attempts if attempt.cost_usd is not None]
    return round(sum(known), 9) if known else None


def _wilson(successes: int, n: int) -> tuple[float, float]:
    """Unlike the usual interval, it stays honest for a small n and for rates near 0 or 1."""
    middle = successes + _Z_95**2 / 2
    margin = _Z_95 * math.sqrt(successes * (n - successes) / n + _Z_95**2 / 4)
    return round(abs(middle - margin) / (n + _Z_95**2), 4), round((middle + margin) / (n + _Z_95**2), 4)
