"""The providers that are set up, and which model on which of them answers a turn."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from watchbill.agents.catalogue.bot import ModelParams
from watchbill.agents.messages import UserMessage
from watchbill.agents.providers.cooldowns import Cooldowns
from watchbill.agents.providers.definition import FLEET, ProviderDefinition, named_in
from watchbill.agents.providers.model import Model, ModelError, Prompt
from watchbill.agents.providers.provider import Provider
from watchbill.agents.providers.services import provider_of
from watchbill.base.text import did_you_mean

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.turn import Turn

_HOW_TO_ADD = "Set LITELLM_BASE_URL, ANTHROPIC_API_KEY or OPENAI_API_KEY, or add one at /api/v1/admin/providers."


@dataclass
class ProviderTest:
    ok: bool
    message: str
    models: list[str]


def asked_for(turn: "Turn", *, passing_over: str = "") -> tuple[str, str]:
    """The provider's id and the model's name, each empty if nobody named one."""
    request, config, bot = turn.request, turn.channel.config, turn.bot
    provider_id = request.provider_id or config.model_provider_id_override or bot.model_provider_id
    names = request.model, config.model_override, bot.model, turn.settings.default_model
    return provider_id, next((name for name in names if name not in ("", passing_over)), "")


class Providers:
    def __init__(self, runtime: "Runtime") -> None:
        self._settings = runtime.settings
        self._catalogue = runtime.catalogue
        self._in_settings = {definition.id: definition for definition in named_in(runtime.settings)}
        self._opened: dict[ProviderDefinition, Provider] = {}
        """Those of changed definitions stay, since a call may still be running on one."""
        self.cooldowns = Cooldowns(runtime)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for provider in self._opened.values():
            await provider.close()

    def enabled(self) -> dict[str, ProviderDefinition]:
        """By id, in order of preference. A stored one replaces the settings' of the same id."""
        known = self._in_settings | dict(self._catalogue.all(ProviderDefinition))
        return {name: definition for name, definition in known.items() if definition.is_enabled}

    async def model_for(self, turn: "Turn") -> Model:
        return await self.model(turn, *asked_for(turn))

    async def model(self, turn: "Turn", provider_id: str, name: str) -> Model:
        """This model, with the bot's parameters. The local fleet answers if it is named, or nothing else is set up."""
        params = turn.bot.model_params
        if turn.request.model_params:
            params = ModelParams.model_validate(params.model_dump() | turn.request.model_params)
        enabled = self.enabled()
        is_local = provider_id == FLEET and FLEET not in enabled if provider_id else not enabled
        if is_local and (local := await turn.seams.local_model(turn, name, params)):
            return local
        provider = self.choose(provider_id, name)
        name = name or await _default_model(provider)
        window = turn.bot.context_window or await provider.window_of(name)
        return Model(provider, name, window or self._settings.context_budget_default_window, params)

    def choose(self, provider_id: str, model: str) -> Provider:
        enabled = self.enabled()
        if provider_id:
            if named := enabled.get(provider_id) or enabled.get(provider_id.lower()):
                return self._open(named)
            raise self._missing(provider_id)
        if not enabled:
            raise ModelError("No model provider is set up.", _HOW_TO_ADD)
        return self._open(min(enabled.values(), key=lambda definition: _rank(definition, model)))

    async def test(self, provider_id: str, model: str = "") -> ProviderTest:
        """List a provider's models and, since some list them for any key, ask one for a word."""
        definition = self.enabled().get(provider_id) or self._catalogue.get(ProviderDefinition, provider_id)
        provider, models = self._open(definition), []
        with suppress(ModelError):
            models = await provider.models()
        name = model or await _default_model(provider)
        asked = Model(provider, name, self._settings.context_budget_default_window, ModelParams(max_tokens=16))
        try:
            await provider.complete(asked, Prompt("Be brief.", [UserMessage("Say OK.")], []), "", unheard, ())
        except ModelError as error:
            return ProviderTest(False, error.one_line, models)
        return ProviderTest(True, f"{name} answered.", models)

    def _open(self, definition: ProviderDefinition) -> Provider:
        if not (provider := self._opened.get(definition)):
            provider = self._opened[definition] = provider_of(definition, self._settings.llm_timeout)
        return provider

    def _missing(self, provider_id: str) -> ModelError:
        if provider_id in self._catalogue.all(ProviderDefinition):
            return ModelError(f"The provider {provider_id!r} is switched off.", "Set its is_enabled, or use another.")
        for error in self._catalogue.errors():
            if f"provider {provider_id!r}" in error.cause:
                return ModelError(error.cause, error.next_step)
        known = list(dict.fromkeys([*self.enabled(), FLEET]))
        choice = f"Choose among {', '.join(known)}." if self.enabled() else _HOW_TO_ADD
        hint = did_you_mean(provider_id, [name for name in known if name != provider_id]) or choice
        return ModelError(f"The provider {provider_id!r} is not set up.", hint)


def unheard(type: str, **fields: object) -> None:
    """Takes the events of a call that nobody watches."""


def _rank(definition: ProviderDefinition, model: str) -> tuple[bool, bool, bool]:
    """One that lists the model comes first. A gateway may serve any name. Between the makers, the name tells."""
    kind = definition.provider_type
    fits = not model or (kind in ("anthropic", "bedrock")) == ("claude" in model)
    return model not in definition.models, definition.id != "litellm", not fits


async def _default_model(provider: Provider) -> str:
    """A server of the user's own is asked what it has. One that cannot say usually ignores the name."""
    if not provider.default_model:
        with suppress(ModelError):
            provider.default_model = next((name for name in await provider.models() if "embed" not in name), "")
    return provider.default_model or "default"
