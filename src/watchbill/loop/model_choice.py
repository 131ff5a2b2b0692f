"""Which model answers a turn, where the loop knows better than the runtime."""

import asyncio

from watchbill import fleet
from watchbill.agents import FLEET, Model, Turn, asked_for
from watchbill.loop.local_models import LocalModels


class ChoosingModels(LocalModels):
    async def choose_model(self, turn: Turn) -> Model | None:
        provider_id, name = asked_for(turn)
        if turn.request.verify and name and not provider_id:
            return await named_model(turn, name)
        return None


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
