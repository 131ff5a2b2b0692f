"""The caps that unattended work has unless it is given others."""

from pydantic import NonNegativeInt

from watchbill.agents.catalogue.limit import Dollars
from watchbill.agents.settings import Section


class BudgetSettings(Section, frozen=True):
    budget_run_usd: Dollars = 5
    budget_run_tokens: NonNegativeInt = 10_000_000
    budget_day_usd: Dollars = 25
    budget_day_tokens: NonNegativeInt = 100_000_000
    budget_unknown_price: Dollars = 3
    """For a million tokens of a model with no known price. It counts towards caps, and is never reported as a cost."""
