"""The check before each model call, and the charge after it.

A call's estimate is added to its capped accounts before it is made, in the statement that reads them. So workers see
each other's calls in flight, and a call whose worker is killed stays paid for.
"""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from watchbill.agents.catalogue.limit import Limit, Period
from watchbill.agents.messages import AssistantMessage
from watchbill.agents.providers.model import Model, ModelError, estimate_tokens
from watchbill.agents.spending.caps import BudgetStatus, Cap, limit_cap, run_cap, spans, unattended_cap
from watchbill.agents.spending.ledger import Account, Ledger, Spend
from watchbill.agents.spending.settings import BudgetSettings
from watchbill.agents.turns.request import RunBudget
from watchbill.base.errors import WatchbillError
from watchbill.base.prices import cost_usd
from watchbill.base.tokens import Tokens

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.turn import Turn

_USUAL_ANSWER_TOKENS = 500
_LONGEST_NAME = 500  # An account's name is part of a key, and one that is too long would fail a whole batch.


class BudgetError(WatchbillError):
    http_status = 429


class Budgets:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._settings = runtime.settings.section(BudgetSettings)
        self.ledger = Ledger(runtime.database)

    async def status(self, run: RunBudget | None = None) -> list[BudgetStatus]:
        """Each budget of the day and the month, and this run's if one is named, nearest to its cap first."""
        span = self._spans(run.id if run else "")
        caps = [limit_cap(limit, span) for limit in self._limits() if run or limit.period != "run"]
        caps += [unattended_cap(self._settings, span), *([run_cap(run, self._settings, span)] if run else [])]
        totals = await self.ledger.read(cap.account for cap in caps)
        found = [BudgetStatus.of(cap, totals[cap.account], self._settings) for cap in caps]
        return sorted(found, key=lambda status: -status.share)

    async def spend(
        self, turn: "Turn", model: Model, prompt_tokens: int, call: Callable[[], Awaitable[AssistantMessage]]
    ) -> AssistantMessage:
        """Make the call, unless it would take one of its budgets past the cap."""
        run = turn.request.budget or RunBudget(turn.run_id)
        span = self._spans(run.id)
        scopes = [("all", ""), ("bot", turn.request.bot_id), ("model", model.name[:_LONGEST_NAME])]
        caps = [limit_cap(limit, span) for limit in self._limits() if (limit.scope_type, limit.scope_value) in scopes]
        if turn.request.unattended or turn.request.budget:
            caps += [run_cap(run, self._settings, span), unattended_cap(self._settings, span)]
        capped = {cap.account for cap in caps}
        # These are kept with no cap too, so that a limit which is set at noon counts the morning.
        others = {Account(*scope, span[period]) for scope in scopes for period in ("daily", "monthly")} - capped

        held = charge = _priced(model, Tokens(prompt_tokens, _USUAL_ANSWER_TOKENS)) if caps else Spend()
        totals = await self.ledger.add(capped, held)
        try:
            for cap in caps:
                self._refuse_unaffordable(cap, totals[cap.account] - held, held)
            answer = await call()
            charge = _priced(model, answer.usage or Tokens(prompt_tokens, estimate_tokens(answer)), answer.cost_usd)
        except (BudgetError, ModelError):
            charge = Spend()
            raise
        finally:
            self.ledger.note(others, charge)
            self.ledger.note(capped, charge - held)
            if capped:
                await self.ledger.flush()
        return answer

    def _refuse_unaffordable(self, cap: Cap, spent: Spend, estimate: Spend) -> None:
        before, after = (BudgetStatus.of(cap, total, self._settings).share for total in (spent, spent + estimate))
        if before < 1 and after <= 1:
            return
        price, unpriced = self._settings.budget_unknown_price, spent.unpriced_tokens + estimate.unpriced_tokens
        if cap.tokens is not None and spent.tokens + estimate.tokens >= cap.tokens:
            used, needed = f"{spent.tokens:,} of {cap.tokens:,} tokens", f"{estimate.tokens:,} tokens"
        else:
            used, needed = f"${spent.charged(price):.4g} of ${cap.usd:g}", f"${estimate.charged(price):.2g}"
            used += f", with tokens of unknown price counted as ${price:g} a million" if unpriced else ""
        state = "is spent" if before >= 1 else f"has too little left for the next call, of about {needed}"
        raise BudgetError(f"{cap.title} {state}. Used: {used}.", cap.remedy)

    def _limits(self) -> list[Limit]:
        return [limit for limit in self._runtime.catalogue.all(Limit).values() if limit.enabled]

    def _spans(self, run_id: str) -> dict[Period, str]:
        return spans(datetime.now(UTC).astimezone(self._runtime.settings.timezone).date(), run_id)


def _priced(model: Model, tokens: Tokens, usd: float | None = None) -> Spend:
    return Spend.of(tokens.total, cost_usd(model.name, tokens, model.provider.seller) if usd is None else usd)
