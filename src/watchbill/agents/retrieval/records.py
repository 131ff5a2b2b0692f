"""What is searched, and what a search gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from watchbill.agents.providers.model import ToolSchema


@dataclass(frozen=True)
class Document:
    key: str
    """Names the document for good: a new text under the same key replaces the old one in the index."""
    title: str
    text: str
    keywords: str = ""
    """More words to find it by, which are neither embedded nor shown."""

    @classmethod
    def of_tool(cls, schema: ToolSchema) -> Self:
        """Its parameters count as keywords only: they blur the vector, and so lower recall."""
        properties = schema.parameters.get("properties")
        lines = [_parameter(*item) for item in properties.items()] if isinstance(properties, dict) else []
        return cls(f"tool:{schema.name}", schema.name, schema.description or schema.name, " ".join(lines))


def _parameter(name: str, schema: object) -> str:
    details = schema if isinstance(schema, dict) else {}
    choices = details["enum"] if isinstance(details.get("enum"), list) else []
    return " ".join(map(str, [name, details.get("description") or "", *choices])).strip()


@dataclass(frozen=True)
class Folder:
    """The files under `root` that match `patterns` and not `exclude`, both written as in a `.gitignore`."""

    root: Path
    """A resolved path. If a symlink has come into it, the folder counts as empty."""
    patterns: tuple[str, ...] = ("**/*.py", "**/*.md", "**/*.yaml")
    exclude: tuple[str, ...] = ()
    watch: bool = False
    """From its first use on, index it as its files change, so that a search has less to wait for."""


@dataclass(frozen=True)
class Hit:
    key: str
    """The document's key, or the file's path within its folder."""
    title: str
    heading: str
    text: str
    similarity: float
    """The cosine between passage and query, or 0 where either has no vector."""


@dataclass(frozen=True)
class Indexed:
    files: int
    changed: int
    passages: int
