"""Spending limits that the user sets."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from watchbill.agents.catalogue.item import Item
from watchbill.agents.catalogue.values import Folded

Period = Literal["run", "daily", "monthly"]
Dollars = Annotated[float, Field(ge=0)]


class Limit(Item, frozen=True):
    kind = "limits"
    noun = "limit"
    route = "/admin/limits/"
    patterns = ("limits/*",)

    scope_type: Annotated[Literal["bot", "model", "all"], Folded]
    scope_value: str = ""
    period: Annotated[Period, Folded] = "daily"
    limit_usd: Dollars | None = None
    limit_tokens: NonNegativeInt | None = None
    enabled: bool = True

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.limit_usd is None and self.limit_tokens is None:
            raise ValueError("give limit_usd, limit_tokens or both")
        if bool(self.scope_value) == (self.scope_type == "all"):
            raise ValueError("scope_value names the bot or the model, and is left out when scope_type is all")
        return self

    def references(self) -> list[tuple[str, str]]:
        return [("bots", self.scope_value)] if self.scope_type == "bot" else []
