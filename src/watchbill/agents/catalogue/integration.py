"""Integrations: folders that bring their own carapaces, skills, templates and tools, with a manifest in `setup.py`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from watchbill.agents.catalogue.item import Item, Place, Source, Typed
from watchbill.agents.catalogue.python_files import run_python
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


class Integration(Item, frozen=True):
    kind = "integrations"
    noun = "integration"
    inert = frozenset(
        {
            "env_vars",
            "python_dependencies",
            "webhook",
            "api_permissions",
            "binding",
            "icon",
            "instructions_url",
            "sidebar_section",
            "dashboard_modules",
            "web_ui",
        }
    )

    folder: Path
    version: str = ""
    activation: Activation | None = None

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
        setup = run_python(source.path).get("SETUP", {}) if has_manifest else {}
        if not isinstance(setup, dict):
            raise WatchbillError(f"{source.path}: SETUP is not a dict.", "Make it one, or remove it.")
        identity = {"id": cls.default_id(source), "folder": source.path.parent if has_manifest else source.path}
        return [cls.from_file(source, YamlFile(source.path, setup, None), setup | identity)]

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
