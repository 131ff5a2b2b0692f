"""Definitions that are Markdown with front matter: skills and templates."""

from collections.abc import Iterable
from typing import Any, Self
from uuid import NAMESPACE_URL, uuid5

from watchbill.agents.catalogue.item import Item, Source
from watchbill.agents.catalogue.values import Names


class _Document(Item, frozen=True):
    suffixes = (".md",)

    name: str = ""
    description: str = ""
    tags: Names = ()
    content: str = ""

    @classmethod
    def read(cls, source: Source) -> Iterable[Self]:
        front, body = source.markdown()
        name = source.path.stem.replace("_", " ").title()
        return [cls.from_file(source, front, front.data | {"id": cls.default_id(source)}, name=name, content=body)]

    @property
    def title(self) -> str:
        return self.name or self.id


class Skill(_Document, frozen=True):
    """Whoever lists a skill says whether it is pinned, retrieved or fetched on demand."""

    kind = "skills"
    noun = "skill"
    route = "/admin/skills"
    patterns = ("skills/*", "bots/*/skills/*", "carapaces/*/skills/*")
    inert = frozenset({"title"})

    @classmethod
    def default_id(cls, source: Source) -> str:
        return source.prefix + "/".join([*source.within.parts[:-2], source.path.stem])

    @property
    def text(self) -> str:
        return f"# {self.title}\n\n{self.content}"


class Template(_Document, frozen=True):
    """Text for a model, such as the schema of a channel's workspace. It creates no files."""

    kind = "templates"
    noun = "template"
    route = "/prompt-templates"
    patterns = ("prompts/**/*",)

    category: str | None = None
    group: str | None = None
    compatible_integrations: Names = ()
    mc_min_version: str | None = None
    recommended_heartbeat: dict[str, Any] | None = None

    @classmethod
    def default_id(cls, source: Source) -> str:
        return cls.id_of(source.prefix + source.within.with_suffix("").as_posix())

    @staticmethod
    def id_of(path: str) -> str:
        """The same on every machine, for a path such as `prompts/base`."""
        return str(uuid5(NAMESPACE_URL, f"watchbill:{path}"))

    @property
    def all_tags(self) -> list[str]:
        version = [f"mc_min_version:{self.mc_min_version}"] if self.mc_min_version else []
        return [*self.tags, *(f"integration:{name}" for name in self.compatible_integrations), *version]

    def public(self) -> dict[str, Any]:
        return super().public() | {"tags": list(dict.fromkeys(self.all_tags))}
