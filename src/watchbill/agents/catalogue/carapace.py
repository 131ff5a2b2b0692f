"""Carapaces: bundles of tools, skills and instructions, which include each other."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

from watchbill.agents.catalogue.item import Item, Source, Typed
from watchbill.agents.catalogue.values import Folded, Listed, Names, Reference, Skills

DEEPEST = 5


class Delegate(Reference, frozen=True):
    type: Annotated[Literal["carapace", "bot"], Folded] = "carapace"
    description: str = ""
    model_tier: str | None = None


class Requirements(Typed, frozen=True):
    tools: Names = ()


class Carapace(Item, frozen=True):
    kind = "carapaces"
    noun = "carapace"
    route = "/admin/carapaces"
    patterns = ("carapaces/*", "carapaces/*/carapace")

    name: str = ""
    description: str | None = None
    tags: Names = ()
    skills: Skills = ()
    local_tools: Names = ()
    pinned_tools: Names = ()
    mcp_tools: Names = ()
    """Servers, whatever the key says."""
    system_prompt_fragment: str = ""
    includes: Names = ()
    delegates: Annotated[tuple[Delegate, ...], Listed] = ()
    requires: Requirements = Requirements()

    @classmethod
    def default_id(cls, source: Source) -> str:
        return source.prefix + source.within.with_suffix("").parts[1]

    def references(self) -> Iterable[tuple[str, str]]:
        yield from (("skills", skill.id) for skill in self.skills)
        yield from (("carapaces", name) for name in self.includes)
        yield from (("tools", name) for name in (*self.local_tools, *self.requires.tools))
        yield from (("mcp_servers", name) for name in self.mcp_tools)
        yield from ((f"{delegate.type}s", delegate.id) for delegate in self.delegates)


def resolve(ids: Iterable[str], known: Mapping[str, Carapace]) -> list[Carapace]:
    """Each carapace once, after those that it includes. Unknown ids, cycles and what lies too deep are skipped."""
    found: dict[str, Carapace] = {}
    shallowest: dict[str, int] = {}

    def visit(name: str, path: tuple[str, ...]) -> None:
        # A second visit finds more only if it starts higher up.
        if name in known and name not in path and len(path) < shallowest.get(name, DEEPEST + 1):
            shallowest[name] = len(path)
            for included in known[name].includes:
                visit(included, (*path, name))
            found.setdefault(name, known[name])

    for name in ids:
        visit(name, ())
    return list(found.values())
