"""Which caps there are, and how near each is."""

from datetime import date
from typing import NamedTuple

from msgspec import Struct

from watchbill.agents.catalogue.limit import Limit, Period
from watchbill.agents.spending.ledger import Account, Spend
from watchbill.agents.spending.settings import BudgetSettings
from watchbill.agents.turns.request import RunBudget


class Cap(NamedTuple):
    id: str
    """The limit's, or `unattended` or `run` for the two that unattended work has by default."""
    account: Account
    period: Period
    usd: float | None
    tokens: int | None
    remedy: str

    @property
    def title(self) -> str:
        scope, name, _ = self.account
        whose = {"all": "", "unattended": " for unattended work"}.get(scope, f" for the {scope} {name!r}")
        return {"run": "This run's", "daily": "Today's", "monthly": "This month's"}[self.period] + f" budget{whose}"


class BudgetStatus(Struct):
    id: str
    title: str
    scope_type: str
    scope_value: str
    period: Period
    limit_usd: float | None
    limit_tokens: int | None
    spent_usd: float
    spent_tokens: int
    unpriced_tokens: int
    share: float
    """Of the nearer cap, with unpriced tokens at the assumed price. From 1 on, calls are refused."""

    @classmethod
    def of(cls, cap: Cap, spent: Spend, settings: BudgetSettings) -> "BudgetStatus":
        pairs = [(spent.charged(settings.budget_unknown_price), cap.usd), (spent.tokens, cap.tokens)]
        share = max(used / most if most else 1.0 for used, most in pairs if most is not None)
        scope, name, _ = cap.account
        amounts = (cap.usd, cap.tokens, round(spent.usd, 9), spent.tokens, spent.unpriced_tokens)
        return cls(cap.id, cap.title, scope, name, cap.period, *amounts, share)


def spans(day: date, run_id: str) -> dict[Period, str]:
    return {"daily": f"{day:%Y-%m-%d}", "monthly": f"{day:%Y-%m}", "run": f"run:{run_id}"}


def limit_cap(limit: Limit, span: dict[Period, str]) -> Cap:
    account = Account(limit.scope_type, limit.scope_value, span[limit.period])
    stored = f"with `watchbill budget set`, or at /api/v1/admin/limits/{limit.id}"
    remedy = f"Raise the limit {f'in {limit.source_path}' if limit.source_path else stored}."
    return Cap(limit.id, account, limit.period, limit.limit_usd, limit.limit_tokens, remedy)


def unattended_cap(settings: BudgetSettings, span: dict[Period, str]) -> Cap:
    account, remedy = Account("unattended", "", span["daily"]), "Raise the setting BUDGET_DAY_USD or BUDGET_DAY_TOKENS."
    return Cap("unattended", account, "daily", settings.budget_day_usd, settings.budget_day_tokens, remedy)


def run_cap(run: RunBudget, settings: BudgetSettings, span: dict[Period, str]) -> Cap:
    usd = settings.budget_run_usd if run.usd is None else run.usd
    tokens = settings.budget_run_tokens if run.tokens is None else run.tokens
    remedy = "Raise its own cap (--max-usd, --max-tokens or `budget`), or BUDGET_RUN_USD or BUDGET_RUN_TOKENS."
    return Cap("run", Account("all", "", span["run"]), "run", usd, tokens, remedy)
