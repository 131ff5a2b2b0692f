"""Integrations: folders that bring their own carapaces, skills, templates and tools, with a manifest in `setup.py`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, InstanceOf

from watchbill.agents.catalogue.item import Item, Place, Source, Typed
from watchbill.agents.catalogue.python_files import load
from watchbill.agents.catalogue.values import Names
from watchbill.agents.settings import Settings
from watchbill.base.errors import WatchbillError
from watchbill.base.yaml_file import YamlFile


class Activation(Typed, frozen=True):
    carapaces: Names = ()
    includes: Names = ()
    requires_workspace: bool = False
    compatible_templates: Names = ()
    description: str = ""
    version: str = ""


class Variable(Typed, frozen=True):
    """A setting that the integration reads."""

    key: str
    required: bool = False
    secret: bool = False
    default: str | bool = ""
    description: str = ""


class Dependency(Typed, frozen=True):
    package: str
    import_name: str = ""

    @property
    def module(self) -> str:
        """The top-level one, which can be looked for without importing anything."""
        return re.split(r"\W", self.import_name or self.package.replace("-", "_"))[0]


class Webhook(Typed, frozen=True):
    path: str
    description: str = ""


class ClientIds(Typed, frozen=True):
    inert = frozenset(
        {
            "client_id_placeholder",
            "client_id_description",
            "display_name_placeholder",
            "suggestions_endpoint",
            "config_fields",
        }
    )

    client_id_prefix: str = ""


class Integration(Item, frozen=True):
    kind = "integrations"
    noun = "integration"
    inert = frozenset({"api_permissions", "icon", "instructions_url", "sidebar_section", "dashboard_modules", "web_ui"})

    folder: Path
    version: str = ""
    activation: Activation | None = None
    env_vars: tuple[Variable, ...] = ()
    python_dependencies: tuple[Dependency, ...] = ()
    webhook: Webhook | None = None
    binding: ClientIds | None = None
    settings: InstanceOf[Settings] = Field(exclude=True, repr=False)

    @classmethod
    def sources(cls, places: list[Place], settings: Settings) -> Iterable[Source]:
        for place in places:
            if place.prefix:
                manifest = place.folder / "setup.py"
                yield Source(manifest if manifest.is_file() else place.folder, Path(), place.prefix, place.source_type)

    @classmethod
    def default_id(cls, source: Source) -> str:
        return Path(source.prefix).name

    @classmethod
    def read(cls, source: Source) -> Iterable[Self]:
        has_manifest = source.path.is_file()
        setup = load(source).namespace.get("SETUP", {}) if has_manifest else {}
        if not isinstance(setup, dict):
            raise WatchbillError(f"{source.path}: SETUP is not a dict.", "Make it one, or remove it.")
        identity = {"id": cls.default_id(source), "folder": source.path.parent if has_manifest else source.path}
        file = YamlFile(source.path, setup, None)
        return [cls.from_file(source, file, setup | identity, settings=source.settings)]

    def setting(self, key: str, default: str = "") -> str:
        """A bare variable of the shell is never read: a token there belongs to the user's own application."""
        declared = next((variable.default for variable in self.env_vars if variable.key == key), "")
        return self.settings.values.get(key.lower()) or str(declared) or default

    def own_key(self, name: str) -> str:
        """Of a setting that every integration has, such as SLACK_BOT."""
        return re.sub(r"\W", "_", f"{self.id}_{name}").upper()

    @property
    def keys(self) -> list[str]:
        return [*(variable.key.upper() for variable in self.env_vars), *map(self.own_key, ("BOT", "ALLOWED_SENDERS"))]

    @property
    def missing(self) -> list[str]:
        """The required settings that are not set. While there are any, its hooks, routes and listener are off."""
        return [variable.key for variable in self.env_vars if variable.required and not self.setting(variable.key)]

    @property
    def why_off(self) -> str:
        return f"The integration {self.id!r} is off until .env sets {', '.join(self.missing)}."

    @property
    def client_id_prefix(self) -> str:
        return (self.binding and self.binding.client_id_prefix) or f"{self.id}:"

    def opens(self, path: str) -> bool:
        """Whether this path of the server is its webhook, or below it."""
        mount = f"/integrations/{self.id}"
        own = self.webhook.path.removeprefix(mount).strip("/") if self.webhook else ""
        return bool(own) and f"{path}/".startswith(f"{mount}/{own}/")

    def secret_values(self) -> list[str]:
        return [self.setting(variable.key) for variable in self.env_vars if variable.secret]

    def public(self) -> dict[str, Any]:
        return super().public() | {"missing_settings": self.missing}

    def references(self) -> Iterable[tuple[str, str]]:
        if self.activation:
            yield from (("carapaces", name) for name in self.activation.carapaces)
            yield from (("integrations", name) for name in self.activation.includes)


def activated_carapaces(names: Iterable[str], known: Mapping[str, Integration]) -> list[str]:
    """Those of these integrations, and then of the integrations that they include."""
    queue, carapaces = list(names), list[str]()
    for name in queue:
        if name in known and (activation := known[name].activation):
            carapaces += activation.carapaces
            queue += [included for included in activation.includes if included not in queue]
    return carapaces
