"""A provider as the user describes it: through the API, or in the settings."""

from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, PositiveInt, field_validator, model_validator

from watchbill.agents.catalogue.item import Item
from watchbill.agents.catalogue.values import Folded, Names
from watchbill.agents.providers.settings import ProviderSettings
from watchbill.agents.settings import Key, Settings, Url

FLEET = "fleet"
OPENAI_URL = "https://api.openai.com/v1"
_OLLAMA_PORT = 11434


class Service(NamedTuple):
    path: str
    """Of its subclass of `Provider`, in this package."""
    usual_url: str = ""


SERVICES = {
    "openai": Service("services:OpenAI", OPENAI_URL),
    "openai_compatible": Service("services:OpenAICompatible"),
    "openai_responses": Service("services:OpenAI"),
    "litellm": Service("services:OpenAICompatible"),
    "ollama": Service("ollama:Ollama", f"http://localhost:{_OLLAMA_PORT}"),
    "anthropic": Service("services:Anthropic", "https://api.anthropic.com"),
    "anthropic_compatible": Service("services:AnthropicCompatible"),
    "bedrock": Service("services:Bedrock", "https://bedrock-runtime.{region}.amazonaws.com"),
}
"""The types of provider. A new one is a class, and a line here."""

if TYPE_CHECKING:
    ProviderType = str
else:
    ProviderType = Literal[*SERVICES]


class ProviderDefinition(Item, frozen=True):
    kind = "providers"
    noun = "provider"
    route = "/admin/providers"
    secret_fields = ("api_key", "aws_secret_access_key")

    provider_type: Annotated[ProviderType, Folded]
    display_name: str = ""
    base_url: Url = ""
    api_key: Key = ""
    is_enabled: bool = True
    models: Names = ()
    """A bot that names one of these, and no provider, is answered here."""
    default_model: str = ""
    context_window: int | None = Field(default=None, ge=1024)
    rpm_limit: PositiveInt | None = None
    tpm_limit: PositiveInt | None = None

    aws_region: str = Field(default="", pattern=r"^[a-z0-9-]*$")
    aws_profile: str = ""
    aws_access_key_id: Key = ""
    aws_secret_access_key: Key = ""

    @field_validator("api_key")
    @classmethod
    def _not_a_placeholder(cls, key: str) -> str:
        """These servers' documents say to send their name. As a secret, it would be hidden in every message."""
        return "" if key in ("ollama", "lm-studio") else key

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.base_url and not SERVICES[self.provider_type].usual_url:
            raise ValueError("base_url is needed for this provider_type")
        if self.provider_type == "bedrock" and not self.aws_region:
            raise ValueError("aws_region is needed for Bedrock")
        if bool(self.aws_access_key_id) != bool(self.aws_secret_access_key):
            raise ValueError("aws_access_key_id and aws_secret_access_key go together")
        if self.api_key and (self.aws_access_key_id or self.aws_profile):
            raise ValueError("give either api_key or AWS credentials")
        return self

    def public(self) -> dict[str, object]:
        return super().public() | {"provider_type": self.provider_type.replace("_", "-")}

    @property
    def url(self) -> str:
        """As its SDK wants it, however much of a route's address was pasted."""
        url = (self.base_url or SERVICES[self.provider_type].usual_url.format(region=self.aws_region)).rstrip("/")
        if self.provider_type.startswith("anthropic"):
            return url.removesuffix("/messages").removesuffix("/v1")
        return url.removesuffix("/chat/completions").removesuffix("/responses")


def named_in(settings: Settings) -> list[ProviderDefinition]:
    """The providers that the settings name, in order of preference."""
    own = settings.section(ProviderSettings)
    found = []

    def add(name: str, kind: str, url: str, key: str, **more: str) -> None:
        fields = {"id": name, "provider_type": kind, "base_url": url, "api_key": key, "source_type": "system"}
        found.append(ProviderDefinition.model_validate(fields | more))

    if settings.litellm_base_url:
        kind = "ollama" if urlsplit(settings.litellm_base_url).port == _OLLAMA_PORT else "litellm"
        add("litellm", kind, settings.litellm_base_url, settings.litellm_api_key)
    if settings.anthropic_api_key:
        add("anthropic", "anthropic", settings.anthropic_base_url, settings.anthropic_api_key)
    if own.bedrock_region:
        add("bedrock", "bedrock", own.bedrock_base_url, own.bedrock_api_key, aws_region=own.bedrock_region)
    if settings.openai_base_url or settings.openai_api_key:
        add("openai", "openai", settings.openai_base_url, settings.openai_api_key)
    return found
