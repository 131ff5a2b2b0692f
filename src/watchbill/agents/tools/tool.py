"""What a tool is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec
from pydantic import BaseModel

from watchbill.agents.messages import ToolCall, ToolResult
from watchbill.agents.providers.model import ToolSchema, text_tokens
from watchbill.agents.providers.schemas import plain_schema
from watchbill.base.errors import WatchbillError

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

    from watchbill.agents.runtime import Runtime
    from watchbill.agents.turns.turn import Turn

Arguments = TypeVar("Arguments", bound=BaseModel)
Given = dict[str, Any]


@dataclass(frozen=True)
class ToolUse:
    """A call that is about to run."""

    name: str
    arguments: Given
    writes: list[Path]
    """The files that it is known to change."""


def always(given: Given) -> bool:
    return True


def never(given: Given) -> bool:
    return False


async def _harmless(runtime: "Runtime", given: object) -> str:
    return ""


@dataclass(frozen=True)
class Tool:
    """`run` may raise a `WatchbillError`, an `OSError` or a `ValidationError`: the model is given the reason."""

    schema: ToolSchema
    run: Callable[["Turn", Given], Awaitable[ToolResult]]
    writes: Callable[["Turn", Given], list[Path]] = lambda turn, given: []
    pack: str = ""
    """The file or server that it comes from."""
    parallel: Callable[[Given], bool] = never
    """Whether a call may run beside others that may too. Any other call runs alone."""
    caution: Callable[["Runtime", Given], Awaitable[str]] = _harmless
    """Why a call needs a person's approval, where no rule says so."""
    check: Callable[[Given], object] | None = None
    """Raises for bad arguments, in place of a check against the schema."""
    kind: Literal["local", "mcp", "client"] = "local"
    aliases: tuple[str, ...] = ()
    """Further names by which rules know it."""

    @cached_property
    def tokens(self) -> int:
        return text_tokens(msgspec.json.encode(self.schema).decode())

    @property
    def name(self) -> str:
        return self.schema.name

    def validate(self, given: Given) -> None:
        if self.check:
            self.check(given)
            return
        # Models often send null for an argument that they mean to leave out.
        required = self.schema.parameters.get("required", ())
        meant = {name: value for name, value in given.items() if value is not None or name in required}
        try:
            errors = list(self._validator.iter_errors(meant))
        except Exception:  # A pattern in another dialect, or a `$ref` to elsewhere: the tool must judge for itself.
            return
        if errors:
            problems = [f"{'.'.join(map(str, error.path))}: {error.message[:300]}".lstrip(": ") for error in errors[:5]]
            raise WatchbillError("; ".join(problems))

    @cached_property
    def _validator(self) -> "Validator":
        from jsonschema.validators import validator_for
        from referencing import Registry

        # With a registry of its own, it fetches no `$ref` from the network.
        return validator_for(self.schema.parameters)(self.schema.parameters, registry=Registry())

    @classmethod
    def typed(
        cls,
        name: str,
        arguments: type[Arguments],
        run: Callable[["Turn", Arguments], Awaitable[ToolResult]],
        writes: Callable[["Turn", Arguments], list[Path]] = lambda turn, given: [],
        *,
        parallel: Callable[[Given], bool] = never,
        caution: Callable[["Runtime", Given], Awaitable[str]] = _harmless,
    ) -> "Tool":
        """A tool whose arguments are checked by a model class. The class's docstring describes the tool."""
        schema, parse = arguments.model_json_schema(), arguments.model_validate
        return cls(
            ToolSchema(name, schema["description"], plain_schema(schema)),
            lambda turn, given: run(turn, parse(given)),
            lambda turn, given: writes(turn, parse(given)),
            parallel=parallel,
            caution=caution,
            check=parse,
        )


def as_json(**fields: object) -> str:
    return msgspec.json.encode(fields).decode()


def failure(call: ToolCall, reason: str) -> ToolResult:
    return ToolResult(as_json(error=reason), error=True, call_id=call.id, name=call.name)
