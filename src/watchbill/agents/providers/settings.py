"""The settings of model calls, beyond the providers' own addresses and keys."""

from pydantic import Field, NonNegativeFloat

from watchbill.agents.settings import Key, Section, Url


class ProviderSettings(Section, frozen=True):
    llm_rate_limit_initial_wait: NonNegativeFloat | None = None
    llm_fallback_model: str = ""
    llm_fallback_provider_id: str = ""
    llm_fallback_cooldown_seconds: NonNegativeFloat = 300
    prompt_cache_enabled: bool = True

    bedrock_region: str = Field(default="", pattern=r"^[a-z0-9-]*$")
    bedrock_api_key: Key = ""
    bedrock_base_url: Url = ""

    transcription_provider_id: str = ""
    transcription_model: str = ""
