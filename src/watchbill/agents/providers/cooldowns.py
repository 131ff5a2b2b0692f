"""Models that have just failed. Every process on the database hears of one, and passes it over for a while."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from watchbill.agents.database.connection import DatabaseError
from watchbill.agents.database.notices import notify
from watchbill.agents.providers.model import Model
from watchbill.agents.providers.settings import ProviderSettings

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_FAILED = "model_failed"
_LONGEST_ADDRESS = 1000  # A notice is short.


class Cooldowns:
    def __init__(self, runtime: "Runtime") -> None:
        self._database = runtime.database
        self._seconds = runtime.settings.section(ProviderSettings).llm_fallback_cooldown_seconds
        self._until: dict[str, float] = {}
        runtime.notices.on(_FAILED, self._note)

    def holds(self, model: Model) -> bool:
        return self._until.get(model.address, 0) > time.monotonic()

    async def start(self, model: Model) -> None:
        self._note(address := model.address[:_LONGEST_ADDRESS])
        with suppress(DatabaseError):  # The fallback has answered by now, and its answer must not be lost for this.
            await self._database.rows(f"SELECT {notify(_FAILED, '%(address)s')}", {"address": address})

    def _note(self, address: str) -> None:
        now = time.monotonic()
        self._until = {name: end for name, end in self._until.items() if end > now} | {address: now + self._seconds}
