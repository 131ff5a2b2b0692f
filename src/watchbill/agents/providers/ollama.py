"""Ollama, which drops the start of a prompt that is too long, and says nothing of it."""

from contextlib import suppress

from watchbill.agents.providers.definition import ProviderDefinition
from watchbill.agents.providers.model import ModelError
from watchbill.agents.providers.services import OpenAICompatible


class Ollama(OpenAICompatible):
    usual_seller = "ollama"

    def __init__(self, definition: ProviderDefinition, timeout: float) -> None:
        super().__init__(definition, timeout)
        self._root = self.url.removesuffix("/v1")
        self.url = f"{self._root}/v1"

    async def window_of(self, model: str) -> int | None:
        """It is often 4,096 tokens, whatever the model could take, and is known only once the model is loaded."""
        client = await self.client()
        with suppress(ModelError), self.errors_explained():  # The call itself will say what is wrong.
            if not (window := await self._loaded_window(model)):
                await client.post(f"{self._root}/api/generate", body={"model": model}, cast_to=object)
            if window := window or await self._loaded_window(model):
                return window
        return await super().window_of(model)

    async def _loaded_window(self, model: str) -> int | None:
        names = model.lower(), f"{model.lower()}:latest"
        loaded = (await self._client.get(f"{self._root}/api/ps", cast_to=object))["models"]
        return next((int(each["context_length"]) for each in loaded if each["name"].lower() in names), None)
