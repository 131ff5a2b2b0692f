"""The runtime's settings. Each field is a setting of the same name in upper case."""

import os
import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Annotated, TypeVar, cast
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationError,
)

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
_WITH_SECTIONS = [
    *(f"{part}.settings" for part in ("context", "jobs", "providers", "retrieval", "spending", "tools", "traces")),
    "heartbeats.config",
    "rate_limit",
]
_SECRET_NAMES = ("_key", "_token", "_secret", "_password")
_PASSWORD = re.compile(r"[\w+]+://[^:/@]*:([^/]+)@")
_MIXED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])")


def _header_safe(key: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise ValueError("a key holds only printable ASCII characters")
    return key


def _web_address(url: str) -> str:
    if url and not url.lower().startswith(("http://", "https://")):
        raise ValueError("the address must begin with http:// or https://")
    if url and (not urlsplit(url).hostname or urlsplit(url).port == 0):  # These raise for a malformed one.
        raise ValueError("the address has no host, or no port")
    return url


Key = Annotated[str, AfterValidator(_header_safe), Field(repr=False)]
Url = Annotated[str, AfterValidator(_web_address)]


class Section(BaseModel, frozen=True, defer_build=True):
    """The settings of one feature, kept beside it, in a module that `_WITH_SECTIONS` names."""


S = TypeVar("S", bound=BaseModel)
Part = TypeVar("Part", bound=Section)


class Settings(BaseModel, frozen=True):
    config: Path
    values: dict[str, str] = Field(default_factory=dict, repr=False)
    """Every setting as it was given, by its name in lower case."""
    api_key: Key = ""
    admin_api_key: Key = ""
    encryption_key: str = Field(default="", repr=False)
    database_url: str = Field(default="", repr=False)
    timezone: ZoneInfo | None = None
    workspace_base_dir: Path | None = None
    tool_dirs: str = ""
    integration_dirs: str = ""

    default_model: str = ""
    litellm_base_url: Url = Field(default="", validation_alias=AliasChoices("llm_base_url", "litellm_base_url"))
    litellm_api_key: Key = Field(default="", validation_alias=AliasChoices("llm_api_key", "litellm_api_key"))
    anthropic_api_key: Key = ""
    anthropic_base_url: Url = "https://api.anthropic.com"
    openai_api_key: Key = ""
    openai_base_url: Url = ""
    llm_timeout: PositiveFloat = 120
    llm_max_retries: NonNegativeInt = 3
    llm_retry_initial_wait: NonNegativeFloat = 0.5
    context_budget_default_window: int = Field(default=128_000, ge=1024)

    agent_max_iterations: PositiveInt = 15
    run_max_iterations: PositiveInt = 50
    check_timeout: PositiveFloat = 1200
    verify_tries: PositiveInt = 3
    sandbox: bool = True
    sandbox_mounts: str = ""

    _sections: dict[type[Section], Section] = PrivateAttr(default_factory=dict)

    @classmethod
    def load(cls, config: Path | None = None) -> "Settings":
        """Read the config folder's `.env`, `WATCHBILL_*` variables and, below both, the providers' own variables."""
        if config and not config.is_dir():
            raise WatchbillError(f"The config folder {config} does not exist.", "Create it, or leave out --config.")
        folder = (config or default_config()).resolve()
        given = {name: value for name in _PROVIDERS_OWN if (value := os.environ.get(name, "").strip())}
        values = {name.lower(): value for name, value in (given | read_settings(folder)).items()}
        settings = _validated(cls, values | {"config": folder, "values": values}, folder)
        for section in _sections():
            if section.model_fields.keys() & values.keys():  # A mistake is best heard of at the start.
                settings.section(section)
        return settings

    def section(self, section: type[Part]) -> Part:
        if section not in self._sections:
            self._sections[section] = _validated(section, self.values, self.config)
        return cast("Part", self._sections[section])

    def names(self) -> list[str]:
        """Of every setting that something reads."""
        models: list[type[BaseModel]] = [Settings, *_sections()]
        fields = {name for model in models for name in model.model_fields}
        return sorted(fields - {"config", "values"} | {"llm_base_url", "llm_api_key"})

    @property
    def key_file(self) -> Path:
        """Where the server's key is kept when `API_KEY` is not set."""
        return home() / "api.key"

    def server_key(self) -> str:
        return self.api_key or stored_key(self.key_file)

    @property
    def workspaces(self) -> Path:
        return self._folder(self.workspace_base_dir or home() / "workspaces").resolve()

    def variable(self, name: str, default: str = "") -> str:
        """For a name that the user's own file asks for: the setting, or else the environment's variable."""
        return self.values.get(name.lower()) or os.environ.get(name) or default

    def folders(self, setting: str) -> list[Path]:
        """A list of folders with colons between them."""
        return [self._folder(name.strip()) for name in setting.split(":") if name.strip()]

    def _folder(self, name: str | Path) -> Path:
        """A relative one starts at the config folder. `Path.expanduser` would raise for an unknown user."""
        return self.config / os.path.expanduser(name)

    @property
    def secrets(self) -> list[str]:
        """Settings that are named as keys, and passwords in addresses, but no placeholder that would match prose."""
        keys = [value for name, value in self.values.items() if name.endswith(_SECRET_NAMES)]
        passwords = [unquote(found[1]) for value in self.values.values() if (found := _PASSWORD.match(value))]
        return [value for value in keys + passwords if len(value) >= 12 or _MIXED.match(value)]


def _sections() -> list[type[Section]]:
    for name in _WITH_SECTIONS:
        import_module(f"watchbill.agents.{name}")
    return Section.__subclasses__()


def _validated(model: type[S], values: Mapping[str, object], config: Path) -> S:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]).upper()
        raise WatchbillError(
            f"The setting {name} is wrong: {problem['msg'].removeprefix('Value error, ')}.",
            f"Correct it in {config / '.env'}, or in the environment ({PREFIX}{name}).",
        ) from None
