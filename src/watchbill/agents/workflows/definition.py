"""A workflow as its file gives it. A run stores a copy, so these only gain fields with defaults."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, StringConstraints, model_validator

from watchbill.agents.catalogue.item import Item, Source, Typed
from watchbill.agents.catalogue.values import Folded, Names
from watchbill.agents.tasks.task import Budget, Proof, Seconds
from watchbill.agents.workflows.templates import names_in
from watchbill.base.errors import UsageError
from watchbill.base.text import did_you_mean

Value = str | bool | int | float
SessionMode = Annotated[Literal["isolated", "shared"], Folded]
StepStatus = Literal["pending", "running", "done", "skipped", "failed"]

_LONGEST_VALUE = 100_000
_MOST_STEPS = 500
_MOST_TEMPLATES = 200  # Of one step. With the longest value, this bounds what it can grow to.
_TRUTHS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(("false", "0", "no", "off", ""), False)

_SHAPES = [
    ("all",),
    ("any",),
    ("not",),
    ("param", "equals"),
    ("step", "status", "output_contains", "output_not_contains"),
]
"""Of conditions, in the order in which they are tried."""

_AsTyped = BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)
Text = Annotated[str, _AsTyped]
Word = Annotated[str, StringConstraints(strip_whitespace=False), _AsTyped]


class Param(Typed, frozen=True):
    type: Annotated[Literal["string", "number", "integer", "boolean"], Folded] = "string"
    required: bool = False
    default: Any = None
    description: str = ""

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        if self.default is not None:
            self.coerce(self.default)
        return self

    def coerce(self, value: object) -> Value:
        if len(text := str(value)) > _LONGEST_VALUE:
            raise ValueError(f"it is longer than {_LONGEST_VALUE:,} characters")
        if self.type == "string":
            return text
        typed = _TRUTHS.get(text.strip().lower()) if self.type == "boolean" else _number(text)
        if typed is None or (self.type == "integer" and typed != int(typed)):
            raise ValueError(f"{text[:50]!r} is not of the type {self.type}")
        return typed


def _number(text: str) -> float | None:
    try:
        number = int(text) if text.strip().lstrip("+-").isdecimal() else float(text)
        return number if math.isfinite(number) else None
    except (ValueError, OverflowError):
        return None


class Condition(Typed, frozen=True, extra="allow", serialize_by_alias=True):
    """Data, not code. Unknown keys are kept, so that a misspelt condition is not taken for an empty one."""

    all: "tuple[Condition, ...] | None" = None
    any: "tuple[Condition, ...] | None" = None
    unless: "Condition | None" = Field(default=None, alias="not")
    param: str | None = None
    equals: Any = None
    step: str | None = None
    status: Annotated[StepStatus, Folded] | None = None
    output_contains: Text | None = None
    output_not_contains: Text | None = None

    def parts(self) -> Iterator["Condition"]:
        yield self
        for inner in (*(self.all or ()), *(self.any or ()), *filter(None, [self.unless])):
            yield from inner.parts()

    def idle_keys(self) -> list[str]:
        """Those that take no part in its outcome."""
        given = self.model_dump(exclude_none=True, exclude=set(self.model_extra or ()))
        heeded = next((keys for keys in _SHAPES if keys[0] in given), ())
        return [key for key in given if key not in heeded]


def _policy(text: str) -> str:
    if not re.fullmatch(r"abort|continue|retry(:.*)?", text.lower()):
        raise ValueError("it must be abort, continue or retry:N")
    return text.lower()


class StepOptions(Proof, frozen=True):
    """What a step takes from the workflow's `defaults`, unless it sets its own."""

    bot_id: str = ""
    model: str = ""
    timeout: Seconds | None = None
    tools: Names = ()
    carapaces: Names = ()
    working_directory: str = ""
    result_max_chars: PositiveInt = 2000
    inject_prior_results: bool = False
    prior_result_max_chars: PositiveInt = 500


class Step(StepOptions, frozen=True):
    inert = frozenset({"name", "description"})

    id: str = ""
    type: Annotated[Literal["agent", "tool", "exec"], Folded] = "agent"
    prompt: Text = ""
    tool_name: str = ""
    tool_args: dict[str, Any] = Field(default_factory=dict)
    args: tuple[Word, ...] = ()
    when: Condition = Condition()
    requires_approval: bool = False
    on_failure: Annotated[str, AfterValidator(_policy)] = "abort"
    secrets: Names | None = None

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        needed = "tool_name" if self.type == "tool" else "prompt"
        if not getattr(self, needed):
            raise ValueError(f"a step of the type {self.type} needs a {needed}")
        if self.verify and self.type != "agent":
            raise ValueError("only an agent step can have verify")
        if len(list(self.templates())) > _MOST_TEMPLATES:
            raise ValueError(f"a step may hold {_MOST_TEMPLATES} templates at most")
        return self

    def templates(self) -> Iterator[tuple[str, str]]:
        """Each key that holds one, and the name in it."""
        for key in ("prompt", "tool_args", "verify"):
            yield from ((key, name) for name in names_in(str(getattr(self, key))))

    @property
    def retries(self) -> int:
        policy, _, number = self.on_failure.partition(":")
        return 0 if policy != "retry" else int(number) if re.fullmatch(r" *[0-9]{1,6}", number) else 1


class Triggers(Typed, frozen=True):
    api: bool = True
    """The command line too."""
    tool: bool = True
    heartbeat: bool = True


def _named(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    steps = tuple(step.model_copy(update={"id": step.id or f"step_{index}"}) for index, step in enumerate(steps))
    ids = [step.id for step in steps]
    if twice := next((name for name in ids if ids.count(name) > 1), None):
        raise ValueError(f"two steps have the id {twice!r}")
    return steps


class Workflow(Item, frozen=True):
    kind = "workflows"
    noun = "workflow"
    route = "/admin/workflows"
    patterns = ("workflows/*",)

    name: str = ""
    description: str = ""
    tags: Names = ()
    params: dict[str, Annotated[Param, BeforeValidator(lambda spec: spec or {})]] = Field(default_factory=dict)
    secrets: Names = ()
    defaults: StepOptions = StepOptions()
    triggers: Triggers = Triggers()
    session_mode: SessionMode = "isolated"
    budget: Budget = Budget()
    steps: Annotated[tuple[Step, ...], Field(max_length=_MOST_STEPS), AfterValidator(_named)] = ()

    @classmethod
    def read(cls, source: Source) -> Iterable[Self]:
        (workflow,) = super().read(source)
        file = cache(source.yaml)
        for index in range(len(workflow.steps)):
            for key, problem in workflow._loose_ends(index):
                source.warnings.append(f"{file().where(('steps', index, key))}: {problem}")
        return [workflow]

    def references(self) -> Iterable[tuple[str, str]]:
        for options in (self.defaults, *self.steps):
            yield from (("bots", name) for name in [options.bot_id] if name)
            yield from (("tools", name) for name in (*options.tools, getattr(options, "tool_name", "")) if name)
            yield from (("carapaces", name) for name in options.carapaces)

    def public(self) -> dict[str, Any]:
        """A step shows only the options that it sets. Sent back with the others, it would override `defaults`."""
        shown = super().public()
        for step, keys in zip(self.steps, shown["steps"], strict=True):
            for name in StepOptions.model_fields.keys() - step.model_fields_set:
                del keys[StepOptions.model_fields[name].alias or name]
        return shown | {"name": self.name or self.id}

    def step(self, index: int) -> Step:
        """With the defaults filled in, but for the bot, which a trigger may choose."""
        step = self.steps[index]
        own = {name for name in step.model_fields_set if getattr(step, name) != ()}
        inherited = self.defaults.model_fields_set - own - {"bot_id"}
        return step.model_copy(update={name: getattr(self.defaults, name) for name in inherited})

    def check(self, by: str, given: Mapping[str, object]) -> dict[str, Value]:
        """Refuse a trigger that is not allowed, or whose parameters are unfit. Gives those that are declared."""
        if not getattr(self.triggers, by):
            raise UsageError(
                f"The workflow {self.id!r} cannot be triggered this way.", f"It sets triggers.{by}: false."
            )
        values: dict[str, Value] = {}
        for name, param in self.params.items():
            value = param.default if given.get(name) is None else given[name]
            if value is None and param.required:
                raise UsageError(f"The workflow {self.id!r} needs the parameter {name!r}.", param.description)
            try:
                values |= {} if value is None else {name: param.coerce(value)}
            except ValueError as error:
                raise UsageError(f"The parameter {name!r} is wrong: {error}.") from None
        return values

    def _loose_ends(self, index: int) -> Iterator[tuple[str, str]]:
        """The keys of this step that are valid, and yet can hardly be what was meant."""
        step, earlier = self.steps[index], [other.id for other in self.steps[:index]]
        named = [("secrets", name, "among the workflow's secrets", [*self.secrets]) for name in step.secrets or ()]
        for part in step.when.parts():
            named += [("when", part.step or "", "an earlier step", earlier)]
            named += [("when", part.param or "", "a parameter", [*self.params])]
            if idle := part.idle_keys():
                yield "when", f"{idle[0]!r} has no effect in a condition of this shape. `all` joins several."
        for key, name in step.templates():
            if name.startswith("steps."):
                named += [(key, name.removeprefix("steps.").rpartition(".")[0] or name, "an earlier step", earlier)]
            elif name.isidentifier():  # Other programs' templates, such as {{.Id}}, are meant to stay as they are.
                named += [(key, name, "a parameter", [*self.params])]
        for key, name, what, known in named:
            if name and name not in known:
                yield key, f"{name!r} is not {what}. {did_you_mean(name, known)}".strip()
