"""Outcomes as `trial`, `feed` and `fleet recommend` show them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from watchbill.cli.table import table_text

if TYPE_CHECKING:
    from watchbill.fleet import Outcomes

_FIGURES = ["verified", "rate", "95% interval", "confidence", "cost", "per verified"]


def outcome_table(rows: "Iterable[Outcomes]", keys: list[str]) -> str:
    return table_text((_keys(row) | outcome_cells(row) for row in rows), [*keys, *_FIGURES])


def _keys(row: "Outcomes") -> dict[str, object]:
    return {"class": row.task_class, "model": row.model, "runtime": row.runtime, "system": row.system}


def outcome_cells(row: "Outcomes") -> dict[str, object]:
    def dollars(amount: float | None) -> str:
        return "unknown" if amount is None else f"${amount:,.4f}" + "+" * bool(row.unpriced_tokens)

    return {
        "verified": f"{row.verified:,} of {row.n:,}",
        "rate": f"{row.outcome_rate:.0%}",
        "95% interval": "{:.0%} to {:.0%}".format(*row.interval),
        "confidence": row.confidence,
        "cost": dollars(row.cost_usd),
        "per verified": dollars(row.cost_per_verified_usd) if row.verified else None,
    }
