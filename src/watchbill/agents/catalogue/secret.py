"""The secret store: values that only the tools of a turn which names them may read."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, StringConstraints, field_validator, model_validator

from watchbill.agents.catalogue.hider import SHORTEST_SECRET
from watchbill.agents.catalogue.item import Item

if TYPE_CHECKING:
    from watchbill.agents.catalogue.catalogue import Catalogue

MAX_SECRET_CHARS = 16_000

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Secret(Item, frozen=True):
    """Its name is its id, and the environment variable that commands find it in."""

    kind = "secrets"
    noun = "secret"
    route = "/admin/secret-values/"
    secret_fields = ("value",)

    name: str
    value: Annotated[str, StringConstraints(strip_whitespace=False, max_length=MAX_SECRET_CHARS), Field(repr=False)]
    description: str = ""

    @model_validator(mode="before")
    @classmethod
    def _known_by_name(cls, data: dict[str, Any]) -> dict[str, Any]:
        name, former = str(data.get("name", "")).strip(), str(data.get("id", ""))
        if not _VARIABLE.fullmatch(name):
            raise ValueError("name: it must be letters, digits and underscores, such as DEPLOY_TOKEN")
        if former != name and _VARIABLE.fullmatch(former):
            raise ValueError("name: it cannot be changed, so add another secret and delete this one")
        return data | {"id": name}

    @field_validator("value")
    @classmethod
    def _can_be_hidden(cls, value: str) -> str:
        if len("".join(value.split())) < SHORTEST_SECRET:
            raise ValueError(f"it needs {SHORTEST_SECRET} characters or more, or it could not be told from other text")
        return value


def values_of(catalogue: "Catalogue", names: Iterable[str]) -> dict[str, str]:
    """Raises `NotFoundError` for a name that the store lacks."""
    return {name: catalogue.get(Secret, name).value for name in names}
