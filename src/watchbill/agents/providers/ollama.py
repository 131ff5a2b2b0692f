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
        client, names = await self.client(), (model.lower(), f"{model.lower()}:latest")
        with suppress(ModelError), self.errors_explained():  # The call itself will say what is wrong.
            await client.post(f"{self._root}/api/generate", body={"model": model}, cast_to=object)
            for loaded in (await client.get(f"{self._root}/api/ps", cast_to=object))["models"]:
                if loaded["name"].lower() in names:
                    return int(loaded["context_length"])
        return await super().window_of(model)
