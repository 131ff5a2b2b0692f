"""The outcome tables: how often each model's work was verified, and what it cost. They hold sums, and no session.

Each node signs one table of all that it has graded, and a new one replaces its last. So feeding twice counts once,
and the tables of different nodes add up.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.base.files import write_atomic
from watchbill.base.intervals import wilson
from watchbill.base.yaml_file import read_yaml
from watchbill.fleet.nodes.envelope import Envelope, sign, verify
from watchbill.fleet.records import refuse_newer, slug
from watchbill.fleet.registry.catalogue import registry_folder
from watchbill.fleet.registry.folders import read_folder

Confidence = Literal["low", "medium", "high"]
_Count = Annotated[int, msgspec.Meta(ge=0)]

_KIND = "outcome table"
_LEAST_N: dict[Confidence, int] = {"high": 100, "medium": 20, "low": 0}


class Outcomes(msgspec.Struct, kw_only=True):
    """A row. The fields from `outcome_rate` on are always worked out from those before it."""

    model: str
    runtime: str = "api"
    system: str = "remote"
    """A class of hardware, which many nodes may share."""
    task_class: str = "general"
    n: Annotated[int, msgspec.Meta(gt=0)]
    verified: _Count
    tokens: _Count = 0
    unpriced_tokens: _Count = 0
    """Above 0, both costs are too low."""
    cost_usd: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """Of all `n` attempts, the failed ones too."""
    outcome_rate: float = 0
    interval: tuple[float, float] = (0, 1)
    confidence: Confidence = "low"
    cost_per_verified_usd: float | None = None

    def __post_init__(self) -> None:
        if self.verified > self.n:
            raise ValueError("more attempts are verified than were made")
        self.outcome_rate, self.interval = round(self.verified / self.n, 4), wilson(self.verified, self.n)
        self.confidence = next(name for name, least in _LEAST_N.items() if self.n >= least)
        cost = self.cost_usd
        self.cost_per_verified_usd = round(cost / self.verified, 9) if self.verified and cost is not None else None

    @property
    def is_local(self) -> bool:
        return self.runtime != "api"

    def cautious_cost(self, unknown_price: float = 0) -> float:
        """For each verified outcome, if the true rate is at the low end of its interval. So luck wins nothing.

        `unknown_price` is what a million tokens with no price are taken to cost.
        """
        spent = (self.cost_usd or 0) + self.unpriced_tokens * unknown_price / 1e6
        return spent / self.n / self.interval[0] if self.interval[0] else float("inf")


class _Table(msgspec.Struct):
    schema: Literal[1]
    fed_at: Annotated[datetime, msgspec.Meta(tz=True)]
    rows: list[Outcomes]


class _Signed(msgspec.Struct):
    key_id: str
    table: _Table


def _whole_key(row: Outcomes) -> tuple[str, ...]:
    return row.task_class, row.model, row.runtime, row.system


def added_up(rows: Iterable[Outcomes], key: Callable[[Outcomes], tuple[str, ...]] = _whole_key) -> list[Outcomes]:
    """One row for each key, in their order. Where a row's parts differ in a name, it is `all`."""
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return [_sum(group) for _, group in sorted(groups.items())]


def _sum(rows: list[Outcomes]) -> Outcomes:
    def shared(names: set[str]) -> str:
        return names.pop() if len(names) == 1 else "all"

    costs = [row.cost_usd for row in rows if row.cost_usd is not None]
    return Outcomes(
        model=shared({row.model for row in rows}),
        runtime=shared({row.runtime for row in rows}),
        system=shared({row.system for row in rows}),
        task_class=shared({row.task_class for row in rows}),
        n=sum(row.n for row in rows),
        verified=sum(row.verified for row in rows),
        tokens=sum(row.tokens for row in rows),
        unpriced_tokens=sum(row.unpriced_tokens for row in rows),
        cost_usd=round(sum(costs), 9) if costs else None,
    )


def outcomes_path(key_id: str) -> Path:
    return registry_folder() / "outcomes" / f"{slug(key_id)}.yaml"


def save_outcomes(rows: list[Outcomes]) -> None:
    """Sign these rows as this node's table."""
    envelope = sign(_KIND, _Table(1, datetime.now(UTC), rows))
    write_atomic(outcomes_path(envelope.key_id), msgspec.yaml.encode(envelope))


def read_outcomes() -> list[Outcomes]:
    """The sum of each node's latest table, whatever its file is called."""
    tables = read_folder(registry_folder() / "outcomes", _Signed, _verified)
    latest = {one.key_id: one.table for one in sorted(tables, key=lambda one: one.table.fed_at)}
    return added_up(row for table in latest.values() for row in table.rows)


def _verified(path: Path, kind: type[_Signed]) -> _Signed:
    advice = "Remove the file, and run `watchbill feed` again on its node."
    data = read_yaml(path).data
    refuse_newer(data, path)
    refuse_newer(data.get("payload") if isinstance(data, dict) else None, path)
    try:
        envelope = msgspec.convert(data, Envelope)
        return kind(envelope.key_id, msgspec.convert(verify(envelope, _KIND), _Table))
    except msgspec.ValidationError as error:
        raise WatchbillError(f"{path}: this is not an outcome table of this release: {error}.", advice) from None
    except WatchbillError as error:
        raise WatchbillError(f"{path}: {error.cause}", advice) from None
