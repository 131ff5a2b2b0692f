"""What a tool is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from pydantic import BaseModel

from watchbill.agents.messages import ToolCall, ToolResult
from watchbill.agents.providers.model import ToolSchema, text_tokens

if TYPE_CHECKING:
    from watchbill.agents.turns.turn import Turn

Arguments = TypeVar("Arguments", bound=BaseModel)


@dataclass(frozen=True)
class ToolUse:
    """A call that is about to run."""

    name: str
    arguments: dict[str, Any]
    writes: list[Path]
    """The files that it is known to change."""


@dataclass(frozen=True)
class Tool:
    """`run` may raise a `WatchbillError`, an `OSError` or a `ValidationError`: the model is given the reason."""

    schema: ToolSchema
    run: Callable[["Turn", dict[str, Any]], Awaitable[ToolResult]]
    writes: Callable[["Turn", dict[str, Any]], list[Path]] = lambda turn, arguments: []
    pack: str = ""
    """The file or server that it comes from."""

    @cached_property
    def tokens(self) -> int:
        return text_tokens(msgspec.json.encode(self.schema).decode())

    @property
    def name(self) -> str:
        return self.schema.name

    @classmethod
    def typed(
        cls,
        name: str,
        arguments: type[Arguments],
        run: Callable[["Turn", Arguments], Awaitable[ToolResult]],
        writes: Callable[["Turn", Arguments], list[Path]] = lambda turn, arguments: [],
    ) -> "Tool":
        """A tool whose arguments are checked by a model class. The class's docstring describes the tool."""
        schema = arguments.model_json_schema()
        properties = {key: _plain(value) for key, value in schema["properties"].items()}
        parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
        return cls(
            ToolSchema(name, schema["description"], parameters),
            lambda turn, given: run(turn, arguments.model_validate(given)),
            lambda turn, given: writes(turn, arguments.model_validate(given)),
        )


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """A property without titles, defaults and null alternatives, which cost tokens and confuse small models."""
    merged = schema.get("anyOf", [{}])[0] | schema
    return {key: value for key, value in merged.items() if key in ("type", "enum", "items", "description")}


def as_json(**fields: object) -> str:
    return msgspec.json.encode(fields).decode()


def failure(call: ToolCall, reason: str) -> ToolResult:
    return ToolResult(as_json(error=reason), error=True, call_id=call.id, name=call.name)
