"""The providers that the settings name, and which of them answers a turn."""

from contextlib import suppress
from typing import TYPE_CHECKING, Self

from watchbill.agents.providers.anthropic_messages import AnthropicMessages
from watchbill.agents.providers.model import Model, ModelError
from watchbill.agents.providers.openai_chat import OPENAI_URL, OpenAIChat
from watchbill.agents.providers.provider import Provider
from watchbill.agents.settings import Settings

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.turn import Turn

_HOW_TO_ADD = "Set LITELLM_BASE_URL, ANTHROPIC_API_KEY or OPENAI_API_KEY."


def configured_providers(settings: Settings) -> dict[str, Provider]:
    """By id, in order of preference."""
    providers: list[Provider] = []

    def add(protocol: type[Provider], name: str, url: str, key: str, model: str = "") -> None:
        variables = f"{name}_API_KEY", f"{name}_BASE_URL"
        providers.append(protocol(name.lower(), url, key, settings.llm_timeout, *variables, model))

    if settings.litellm_base_url:
        add(OpenAIChat, "LITELLM", settings.litellm_base_url, settings.litellm_api_key)
    if settings.anthropic_api_key:
        add(
            AnthropicMessages, "ANTHROPIC", settings.anthropic_base_url, settings.anthropic_api_key, "claude-sonnet-5-6"
        )
    if settings.openai_base_url:
        add(OpenAIChat, "OPENAI", settings.openai_base_url, settings.openai_api_key)
    elif settings.openai_api_key:
        add(OpenAIChat, "OPENAI", OPENAI_URL, settings.openai_api_key, "gpt-5.4")
    return {provider.id: provider for provider in providers}


def asked_for(turn: "Turn") -> tuple[str, str]:
    """The provider's id and the model's name, each empty if nobody named one."""
    request, config, bot = turn.request, turn.channel.config, turn.bot
    provider_id = request.provider_id or config.model_provider_id_override or bot.model_provider_id
    return provider_id, request.model or config.model_override or bot.model or turn.settings.default_model


class Providers:
    def __init__(self, runtime: "Runtime") -> None:
        self._settings = runtime.settings
        self._providers = configured_providers(runtime.settings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for provider in self._providers.values():
            await provider.close()

    async def model_for(self, turn: "Turn") -> Model:
        provider_id, name = asked_for(turn)
        provider = self.choose(provider_id, name)
        window = turn.bot.context_window or self._settings.context_budget_default_window
        params = turn.bot.model_params
        return Model(provider, name or await _default_model(provider), window, params.max_tokens, params.temperature)

    def choose(self, provider_id: str, model: str) -> Provider:
        if provider_id:
            if provider := self._providers.get(provider_id.lower()):
                return provider
            raise ModelError(f"The provider {provider_id!r} is not set up.", _HOW_TO_ADD)
        if not self._providers:
            raise ModelError("No model provider is set up.", _HOW_TO_ADD)
        # A gateway may serve any name. Between the two makers, the name tells.
        maker = "anthropic" if not model or model.startswith("claude") else "openai"
        return self._providers.get("litellm") or self._providers.get(maker) or next(iter(self._providers.values()))


async def _default_model(provider: Provider) -> str:
    """A server of the user's own is asked what it has. One that cannot say usually ignores the name."""
    if not provider.default_model and isinstance(provider, OpenAIChat):
        with suppress(ModelError):
            provider.default_model = next((name for name in await provider.models() if "embed" not in name), "")
    return provider.default_model or "default"
