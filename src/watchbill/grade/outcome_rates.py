"""How often work ends verified, and what one verified outcome costs."""

from collections import defaultdict
from typing import Literal, Unpack, get_args

from msgspec import Struct

from watchbill.base.errors import UsageError
from watchbill.base.intervals import wilson
from watchbill.grade.evidence.records import Verdict
from watchbill.grade.index.database import connect
from watchbill.grade.index.filters import SESSIONS, where
from watchbill.grade.records import Filters

RateGrouping = Literal["model", "harness", "repo", "task_class", "day"]
_Standing = Literal["verified", "unverified", "no_change", "inherited"]

_STARTED = "iif(a.started_at, a.started_at, s.started_at)"
_ITS_SPEND = "from spend where session = pk and attempt = a.id"
_BUSIEST_MODEL = f"select model {_ITS_SPEND} group by 1 order by sum(input + output + cache_read + cache_write) desc"
_MODEL = f"coalesce(nullif(iif(a.id = '', s.model, ({_BUSIEST_MODEL})), ''), s.model, 'unknown')"
_KEYS: dict[RateGrouping, str] = {
    "model": _MODEL,
    "harness": "harness",
    "repo": "repo",
    "task_class": "task_class",
    "day": f"iif({_STARTED}, date({_STARTED}, 'unixepoch', 'localtime'), 'unknown')",
}
_STANDING = """
    case
        when checked and a.verdict != 'passed' then 'unverified'
        when not changed_code then 'no_change'
        when a.verdict = 'passed' then 'verified'
        when a.verdict = 'failed' and a.inherited then 'inherited'
        else 'unverified'
    end
"""
"""Where the user named a check, passing it was the task: neither idleness nor an earlier failure excuses a miss."""
_COST = f"(select sum(cost_usd) {_ITS_SPEND})"
_UNPRICED = f"(select coalesce(sum(unpriced_tokens), 0) {_ITS_SPEND})"
_TOKENS = f"(select coalesce(sum(input + output + cache_read + cache_write), 0) {_ITS_SPEND})"
_OF_ATTEMPTS = {
    "since": f"{_STARTED} >= :since",
    "until": f"{_STARTED} < :until",
    "model": f"instr(lower({_MODEL}), lower(:model))",
    "verdict": "a.verdict = :verdict",
}


class _Tally(Struct, gc=False):
    """The attempts of one group that stand alike."""

    key: str
    standing: _Standing
    n: int
    cost_usd: float | None
    unpriced_tokens: int


class GradedAttempt(Struct, gc=False):
    id: str
    """Empty where a harness's whole session is the attempt."""
    model: str
    task_class: str
    verdict: Verdict
    standing: _Standing
    tokens: int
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
    """Days in order; otherwise the best attested first."""


def rates(by: RateGrouping = "model", *, min_n: int = 20, **filters: Unpack[Filters]) -> Rates:
    """An attempt belongs to the moment when it started, and to the model that did most of its work."""
    if by not in get_args(RateGrouping):
        raise UsageError(f"Rates cannot be grouped by {by!r}.", f"Choose one of: {', '.join(get_args(RateGrouping))}.")
    source, values = _source(filters)
    query = f"select {_KEYS[by]}, {_STANDING}, count(*), sum({_COST}), sum({_UNPRICED}) {source} group by 1, 2"
    with connect() as database:
        tallies = [_Tally(*row) for row in database.execute(query, values)]
    groups = defaultdict(list)
    for tally in tallies:
        groups[tally.key].append(tally)
    rows = [_rate(key, group, min_n) for key, group in groups.items()]
    rows.sort(key=lambda row: (0 if by == "day" else -row.n, row.key))
    return Rates(by, min_n, _rate("all", tallies, min_n), rows)


def attempts(**filters: Unpack[Filters]) -> list[GradedAttempt]:
    """This machine's own, one by one. Those of merged sessions are another node's to report."""
    source, values = _source(filters)
    columns = f"a.id, {_MODEL}, task_class, a.verdict, {_STANDING}, {_TOKENS}, {_COST}, {_UNPRICED}"
    with connect() as database:
        return [GradedAttempt(*row) for row in database.execute(f"select {columns} {source} and node = ''", values)]


def _source(filters: Filters) -> tuple[str, dict[str, object]]:
    of_sessions, values = where(filters, SESSIONS | dict.fromkeys(_OF_ATTEMPTS, "true"))
    of_attempts, _ = where(filters, dict.fromkeys(SESSIONS, "true") | _OF_ATTEMPTS)
    sessions = f"select * from sessions where listed and {of_sessions}"
    return f"from ({sessions}) s join attempts a on a.session = pk where {of_attempts}", values


def _rate(key: str, tallies: list[_Tally], min_n: int) -> Rate:
    by_standing = defaultdict(list)
    for tally in tallies:
        by_standing[tally.standing].append(tally)
    counted = by_standing["verified"] + by_standing["unverified"]
    n, verified, cost = _count(counted), _count(by_standing["verified"]), _cost(counted)
    return Rate(
        key=key,
        n=n,
        verified=verified,
        rate=round(verified / n, 4) if n else None,
        interval=wilson(verified, n) if n else None,
        thin=n < min_n,
        cost_usd=cost,
        cost_per_verified_usd=round(cost / verified, 9) if verified and cost is not None else None,
        unpriced_tokens=sum(tally.unpriced_tokens for tally in counted),
        no_change=SetApart(_count(by_standing["no_change"]), _cost(by_standing["no_change"])),
        inherited=SetApart(_count(by_standing["inherited"]), _cost(by_standing["inherited"])),
    )


def _count(tallies: list[_Tally]) -> int:
    return sum(tally.n for tally in tallies)


def _cost(tallies: list[_Tally]) -> float | None:
    known = [tally.cost_usd for tally in tallies if tally.cost_usd is not None]
    return round(sum(known), 9) if known else None
