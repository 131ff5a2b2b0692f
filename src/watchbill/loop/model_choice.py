"""Which model answers a turn, where the loop knows better than the runtime."""

import asyncio
from contextlib import suppress

from watchbill import fleet, grade
from watchbill.agents import FLEET, BudgetSettings, Model, ModelError, Turn, asked_for
from watchbill.base.errors import WatchbillError
from watchbill.loop.local_models import LocalModels

AUTO = "auto"

_LISTING_SECONDS = 5


class ChoosingModels(LocalModels):
    async def choose_model(self, turn: Turn) -> Model | None:
        provider_id, name = asked_for(turn)
        if name == AUTO:
            return await _auto(turn)
        return await named_model(turn, name) if turn.request.verify and name and not provider_id else None


async def named_model(turn: Turn, name: str) -> Model:
    """One list of names can span providers: a name may be `provider:model`, and a pulled model is the fleet's."""
    providers = turn.runtime.providers
    prefix, _, rest = name.partition(":")
    if rest and prefix in (FLEET, *providers.enabled()):
        return await providers.model(turn, prefix, rest)
    if await asyncio.to_thread(fleet.find_pulled, name):
        return await providers.model(turn, FLEET, name)
    provider_id, _ = asked_for(turn)
    return await providers.model(turn, "" if provider_id == FLEET else provider_id, name)


async def _auto(turn: Turn) -> Model:
    from watchbill.loop.auto import Choice, choose  # The registry is slow to import, and most turns never need it.

    providers, task_class = turn.runtime.providers, turn.request.task_class or "general"
    provider_id, default = asked_for(turn, passing_over=AUTO)
    try:
        known = await asyncio.to_thread(fleet.read_outcomes)
        rows = [row for row in known if row.task_class.casefold() == task_class.casefold()]
        local = await _servable(turn, [row for row in rows if row.is_local]) if provider_id in ("", FLEET) else []
        remote = await _sellers(turn, provider_id, {row.model for row in rows if not row.is_local})
        usable = local + [row for row in rows if not row.is_local and row.model in remote]
        row, reason = choose(usable, turn.settings.section(BudgetSettings).budget_unknown_price)
    except WatchbillError as error:
        row, reason = Choice(None, f"the outcome tables cannot be used: {error.cause.rstrip('.')}")
    if row:
        model = await providers.model(turn, FLEET if row.is_local else remote[row.model], row.model)
        turn.model_reason = f"auto chose {model.name} for the class {task_class}: {reason}."
    else:
        model = await providers.model(turn, provider_id, default)
        turn.model_reason = f"auto took the default, {model.name}: for the class {task_class}, {reason}."
    turn.emit("model_choice", model=model.name, message=turn.model_reason)
    return model


async def _servable(turn: Turn, rows: "list[fleet.Outcomes]") -> "list[fleet.Outcomes]":
    """Those of models that a node has now, on its own class of hardware. `auto` pulls nothing."""
    nodes = (await fleet.fleet_picture(turn.settings.config)).nodes if rows else []
    offers = [offer for node in nodes if node.answers for offer in node.offers]
    return [row for row in rows if any(one.answers_to(row.model) and one.system_id == row.system for one in offers)]


async def _sellers(turn: Turn, provider_id: str, models: set[str]) -> dict[str, str]:
    """The provider to ask for each of these models that can be had here.

    The tables also hold other harnesses' and other nodes' models. So one counts only if a bot here has used it, or a
    provider lists it.
    """
    providers = turn.runtime.providers
    ids = [one for one in providers.enabled() if provider_id.lower() in ("", one.lower())]
    if not (models and ids):
        return {}
    used = {row.key for row in await asyncio.to_thread(grade.usage, "model", harness="watchbill")}
    found = dict.fromkeys(models & used, provider_id)
    for one in ids:
        if wanted := models - found.keys():
            provider = providers.choose(one, "")
            with suppress(ModelError, TimeoutError):
                async with asyncio.timeout(_LISTING_SECONDS):
                    listed = provider.definition.models or await provider.models()
                found |= dict.fromkeys(wanted.intersection(listed), one)
    return found
