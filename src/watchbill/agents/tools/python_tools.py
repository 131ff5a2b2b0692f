"""Users' functions as tools."""

import asyncio
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, cast, overload

import msgspec
from anyio.to_thread import run_sync
from pydantic import Field, InstanceOf, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from watchbill.agents.attachments import keep_image
from watchbill.agents.catalogue.item import Item, Place, Source
from watchbill.agents.catalogue.python_files import load, loading, registered
from watchbill.agents.messages import ToolResult
from watchbill.agents.providers.model import ToolSchema
from watchbill.agents.settings import Settings
from watchbill.agents.tools.settings import ToolSettings
from watchbill.agents.tools.tool import Given, Tool, always, never
from watchbill.agents.tools.turn_variables import current_turn
from watchbill.base.errors import WatchbillError

if TYPE_CHECKING:
    from watchbill.agents.turns.turn import Turn

Function = TypeVar("Function", bound=Callable[..., Any])

_JsonType = Literal["string", "number", "integer", "boolean", "array", "object", "null"]

_NAME = re.compile(r"\w[\w-]{0,63}", re.ASCII)


class PythonTool(Item, frozen=True):
    kind = "tools"
    noun = "tool"
    patterns = ("tools/[!_]*",)
    suffixes = (".py",)
    later_wins = True

    tool: InstanceOf[Tool] = Field(exclude=True)

    @classmethod
    def sources(cls, places: list[Place], settings: Settings) -> Iterable[Source]:
        """In the order of loading: `tools/`, then TOOL_DIRS, then the integrations'."""
        folders = [Place(folder, "", "file") for folder in settings.folders(settings.tool_dirs)]
        return [
            *super().sources([place for place in places if not place.prefix], settings),
            *(source for place in folders for source in place.sources(["[!_]*"], cls.suffixes)),
            *super().sources([place for place in places if place.prefix], settings),
        ]

    @classmethod
    def read(cls, source: Source) -> Iterator[Self]:
        for tool in load(source).registered:
            if isinstance(tool, Tool):
                yield cls(id=tool.name, tool=tool, source_type=source.source_type, source_path=str(source.path))


@overload
def register(schema: Function, /) -> Function: ...
@overload
def register(
    schema: dict[str, Any] | None = None, *, parallel: bool = True, source_dir: object = None
) -> Callable[[Function], Function]: ...
def register(schema: Any = None, *, parallel: bool = True, source_dir: object = None) -> Any:
    """Make a function a tool. Without an OpenAI function schema, its name, docstring and type hints give one.

    With `parallel=False`, a call runs alone. Spindrel's `source_dir` is accepted, and not needed.
    """
    if callable(schema):
        return register()(schema)

    def decorate(function: Function) -> Function:
        described, call = (_given_schema(schema), lambda given: function(**given)) if schema else _hinted(function)
        if not _NAME.fullmatch(described.name):
            raise ValueError(f"a tool's name is up to 64 letters, digits, _ and -, unlike {described.name!r}")
        loaded = loading.get()
        tool = Tool(
            described,
            partial(_call, call, inspect.iscoroutinefunction(function)),
            pack=loaded.source.path.stem if loaded else "",
            parallel=always if parallel else never,
        )
        registered(tool)
        return function

    return decorate


def get_settings() -> Callable[..., str]:
    """Gives `get(key, default="")`, which reads the turn's secrets, the config's `.env`, then the environment."""
    loaded = loading.get()

    def get(key: str, default: str = "") -> str:
        if turn := current_turn.get():
            return turn.workspace.secrets.get(key) or turn.settings.variable(key, default)
        return loaded.source.settings.variable(key, default) if loaded else default

    return get


class _Shape(msgspec.Struct):
    """The parts of a JSON Schema that people get wrong. Checking against the whole standard is fifty times slower."""

    type: _JsonType | list[_JsonType] = "object"
    properties: dict[str, "_Shape | bool"] = {}
    items: "_Shape | bool | list[_Shape]" = True
    required: list[str] = []
    enum: list[Any] = []
    description: str = ""


def _given_schema(schema: dict[str, Any]) -> ToolSchema:
    function = json.loads(json.dumps(schema.get("function", schema)))
    parameters = {"type": "object", "properties": {}} | (function.get("parameters") or {})
    try:
        msgspec.convert(parameters, _Shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"the schema is wrong: {error}") from None
    return ToolSchema(function.get("name", ""), function.get("description", ""), parameters)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _hinted(function: Callable[..., Any]) -> tuple[ToolSchema, Callable[[Given], Any]]:
    """Its schema, and a way to call it with arguments that are first converted to the hinted types."""
    adapter: TypeAdapter[Any] = TypeAdapter(cast(Any, function))
    parameters = adapter.json_schema(schema_generator=_Untitled)
    if parameters.get("type") != "object":
        raise ValueError("a tool takes its arguments by name")
    return ToolSchema(function.__name__, inspect.getdoc(function) or "", parameters), adapter.validate_python


async def _call(call: Callable[[Given], Any], is_async: bool, turn: "Turn", given: Given) -> ToolResult:
    seconds = turn.settings.section(ToolSettings).python_tool_timeout
    token = current_turn.set(turn)
    try:
        async with asyncio.timeout(seconds) as limit:
            # A function that hangs must not use up the threads of asyncio, or keep the process from ending.
            value = call(given) if is_async else await run_sync(call, given, abandon_on_cancel=True)
            if inspect.isawaitable(value):
                value = await value
    except (WatchbillError, ValidationError):
        raise
    except (Exception, SystemExit) as error:
        reason = f"The tool did not end within {seconds:g} seconds." if limit.expired() else str(error)
        raise WatchbillError(reason or type(error).__name__) from error
    finally:
        current_turn.reset(token)
    return await _result(turn, value)


async def _result(turn: "Turn", value: object) -> ToolResult:
    output = value if isinstance(value, str) else to_json(value, fallback=str).decode()
    fields = {}
    if output.lstrip().startswith("{"):
        with suppress(ValueError):
            fields = json.loads(output)
    action, images = fields.get("client_action"), fields.get("injected_images")
    if not action and not images:
        return ToolResult(output, error=bool(fields.get("error")))
    kept = [
        await keep_image(turn, image.get("base64", ""), image.get("mime_type", "image/jpeg")) for image in images or ()
    ]
    return ToolResult(str(fields.get("message", "Done.")), attachments=kept, client_action=action)
