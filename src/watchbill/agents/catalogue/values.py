"""Kinds of value that several definitions have, each in the forms that people write it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from watchbill.agents.catalogue.item import Typed


def _listed(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _folded(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


Listed = BeforeValidator(_listed)
"""A list may be written as text with commas."""
Folded = BeforeValidator(_folded)
"""A keyword may be written in any letter case, and with a hyphen for an underscore."""

Names = Annotated[tuple[str, ...], Listed]
Share = Annotated[float, Field(ge=0, le=1)]
SkillMode = Annotated[Literal["pinned", "rag", "on_demand"], Folded]


class Reference(Typed, frozen=True):
    """An entry that may be written as its id alone."""

    id: str

    @model_validator(mode="before")
    @classmethod
    def _from_id(cls, data: Any) -> Any:
        return data if isinstance(data, dict | Reference) else {"id": data}


class SkillEntry(Reference, frozen=True):
    mode: SkillMode = "on_demand"
    similarity_threshold: Share | None = None


class Fallback(Typed, frozen=True):
    model: str = ""
    """Without one, the provider's default."""
    provider_id: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"model": data} if isinstance(data, str) else data


Skills = Annotated[tuple[SkillEntry, ...], Listed]
Fallbacks = Annotated[tuple[Fallback, ...], Listed]
