"""The local fleet as the runtime's provider, for when no other is set up, or a bot or a fallback names it."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self

from watchbill import fleet
from watchbill.agents import FLEET, Model, ModelParams, OpenAICompatible, ProviderDefinition, Seams, Turn

_SILENCE_SECONDS = 1200  # A processor reads a long prompt for minutes before it says anything.


class LocalModels(Seams):
    """From its first use until its `async with` block ends, this keeps the shared fleet running."""

    def __init__(self) -> None:
        self._held = AsyncExitStack()
        self._joining = asyncio.Lock()
        self._provider: OpenAICompatible | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._held.aclose()

    async def local_model(self, turn: Turn, name: str, params: ModelParams) -> Model:
        def report(message: str, done: int, total: int) -> None:
            turn.emit("model_pull", message=message, done=done, total=total)

        served = await fleet.ensure_model(name or None, report, turn.settings.config)
        window = min(served.context_window, turn.bot.context_window or served.context_window)
        # A small model can ramble until its window is full, so its answers always have a limit.
        limited = params.model_copy(update={"max_tokens": params.max_tokens or window // 4})
        return Model(await self._join(turn.settings.config), served.id, window, limited, context_apart=True)

    async def _join(self, config: Path) -> OpenAICompatible:
        """Asking for the fleet on every turn starts it again if it has died."""
        async with self._joining, fleet.local_fleet(config) as endpoint:
            if not self._provider or self._provider.url != endpoint.base_url:
                await self._held.enter_async_context(fleet.local_fleet(config))
                definition = ProviderDefinition(
                    id=FLEET, provider_type="openai_compatible", base_url=endpoint.base_url, api_key=endpoint.key
                )
                self._provider = OpenAICompatible(definition, _SILENCE_SECONDS, run_id_header="X-Run-Id")
                self._held.push_async_callback(self._provider.close)
            return self._provider
