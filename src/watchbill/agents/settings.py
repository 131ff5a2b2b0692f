"""The runtime's settings. Each field is a setting of the same name in upper case."""

import os
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, PositiveFloat, PositiveInt, ValidationError

from watchbill.base.errors import WatchbillError
from watchbill.base.files import stored_key
from watchbill.base.home import default_config, home
from watchbill.base.settings import PREFIX, read_settings

_PROVIDERS_OWN = [
    "LITELLM_BASE_URL",
    "LITELLM_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
]


def _header_safe(key: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise ValueError("a key holds only printable ASCII characters")
    return key


def _web_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("the address must begin with http:// or https://")
    return url


Key = Annotated[str, AfterValidator(_header_safe), Field(repr=False)]
Url = Annotated[str, AfterValidator(_web_address)]


class Settings(BaseModel, frozen=True):
    config: Path
    api_key: Key = ""
    database_url: str = Field("", repr=False)
    timezone: ZoneInfo | None = None
    workspace_base_dir: Path | None = None

    default_model: str = ""
    litellm_base_url: Url = Field("", validation_alias=AliasChoices("llm_base_url", "litellm_base_url"))
    litellm_api_key: Key = Field("", validation_alias=AliasChoices("llm_api_key", "litellm_api_key"))
    anthropic_api_key: Key = ""
    anthropic_base_url: Url = "https://api.anthropic.com"
    openai_api_key: Key = ""
    openai_base_url: Url = ""
    llm_timeout: PositiveFloat = 120
    llm_max_retries: int = Field(3, ge=0)
    llm_retry_initial_wait: float = Field(0.5, ge=0)

    agent_max_iterations: PositiveInt = 15
    context_budget_default_window: int = Field(128_000, ge=1024)
    context_pruning_keep_turns: int = Field(3, ge=0)
    context_pruning_min_length: PositiveInt = 200

    run_max_iterations: PositiveInt = 50
    check_timeout: PositiveFloat = 1200
    sandbox: bool = True
    sandbox_mounts: str = ""

    @classmethod
    def load(cls, config: Path | None = None) -> "Settings":
        """Read the config folder's `.env`, `WATCHBILL_*` variables and, below both, the providers' own variables."""
        if config and not config.is_dir():
            raise WatchbillError(f"The config folder {config} does not exist.", "Create it, or leave out --config.")
        folder = (config or default_config()).resolve()
        values = {name: value for name in _PROVIDERS_OWN if (value := os.environ.get(name, "").strip())}
        values |= read_settings(folder)
        try:
            return cls.model_validate({name.lower(): value for name, value in values.items()} | {"config": folder})
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0]).upper()
            raise WatchbillError(
                f"The setting {name} is wrong: {problem['msg'].removeprefix('Value error, ')}.",
                f"Correct it in {folder / '.env'}, or in the environment ({PREFIX}{name}).",
            ) from None

    @property
    def key_file(self) -> Path:
        """Where the server's key is kept when `API_KEY` is not set."""
        return home() / "api.key"

    def server_key(self) -> str:
        return self.api_key or stored_key(self.key_file)

    def workspace_of(self, bot_id: str) -> Path:
        return self.config / (self.workspace_base_dir or home() / "workspaces").expanduser() / bot_id

    def hide_secrets(self, text: str) -> str:
        """Replace the keys that these settings hold. Very short ones are placeholders, and would match prose."""
        for secret in (self.api_key, self.litellm_api_key, self.anthropic_api_key, self.openai_api_key):
            if len(secret) >= 12:
                text = text.replace(secret, "[REDACTED]")
        return text
