"""The rule of `model: auto`: the lowest cost for each verified outcome, allowing for uncertainty."""

from collections.abc import Iterable
from typing import NamedTuple

from watchbill.fleet import Outcomes, added_up


class Choice(NamedTuple):
    row: Outcomes | None
    """None leaves it to the default."""
    reason: str


def choose(rows: Iterable[Outcomes], unknown_price: float) -> Choice:
    """Among rows of one class. Models that cost nothing are told apart by their rates."""
    models = added_up(rows, lambda row: (row.model, str(row.is_local)))
    proven = [row for row in models if row.verified]
    proven.sort(key=lambda row: (row.cautious_cost(unknown_price), -row.interval[0]))
    if not proven:
        return Choice(None, "no model has a verified outcome" if models else "there is no data on a usable model")
    best, *others = (_described(row, unknown_price) for row in proven[:2])
    return Choice(proven[0], f"{best}. " + (f"The next best: {others[0]}" if others else "No other has a success"))


def _described(row: Outcomes, unknown_price: float) -> str:
    cautious = f"${row.cautious_cost(unknown_price):.4f} allowing for uncertainty"
    if row.unpriced_tokens or row.cost_per_verified_usd is None:
        cost = f"{cautious}, with its unknown price taken as ${unknown_price:g} a million tokens"
    else:
        cost = f"${row.cost_per_verified_usd:.4f} each, {cautious}"
    return f"{row.model} had {row.verified} of {row.n} verified ({row.confidence} confidence), at {cost}"
