"""One form for any pydantic model: a control for each field by its type, and what was typed as that model's input.

Nothing is validated here. The part that owns the model does that, and its words are what the form shows.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import time
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import yaml
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from watchbill.agents import Runtime
from watchbill.base.yaml_file import parse_yaml
from watchbill.web import wording
from watchbill.web.layouts import Layout

Control = Literal["text", "long", "number", "time", "check", "choice", "list", "yaml", "secret"]

_PLAIN: dict[object, Control] = {
    str: "text",
    int: "number",
    float: "number",
    time: "time",
    bool: "check",
    tuple: "list",
}
_YES_OR_NO = ("true", "false")
_NEVER_TYPED = ("source_type", "source_path")


@dataclass
class Field:
    name: str
    """With dots, for one of a nested model."""
    control: Control
    required: bool
    default: Any
    choices: tuple[str, ...]
    value: Any = ""
    """As text; for a box whether it is ticked, and for a secret whether it is set."""
    suggestions: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return wording.label(self.name)

    @property
    def hint(self) -> str:
        return wording.HINTS.get(self.name, "")

    @property
    def is_set(self) -> bool:
        return bool(self.value != self.default if self.control == "check" else self.value)

    @property
    def placeholder(self) -> str:
        return _written(self.control, self.default) if self.default else ""


class Group(NamedTuple):
    title: str
    fields: list[Field]

    @property
    def is_used(self) -> bool:
        return any(one.is_set for one in self.fields)


class Form:
    def __init__(self, model: type[BaseModel], layout: Layout) -> None:
        self._layout = layout
        secrets = getattr(model, "secret_fields", ())
        self._fields = [
            replace(one, control="secret") if one.name in secrets else one
            for one in _fields(model)
            if not _is_among(one.name, (*_NEVER_TYPED, *layout.hidden))
        ]

    def filled(self, record: BaseModel | None, runtime: Runtime) -> list[Group]:
        """The layout's groups, then one for every field that it does not name."""
        stored = record.model_dump(mode="json", by_alias=True, exclude_unset=True) if record else {}
        left = [
            replace(one, value=_shown(one, stored), suggestions=wording.suggestions(one.name, runtime))
            for one in self._fields
        ]
        groups = []
        for title, names in self._layout.groups.items():
            groups.append(Group(title, [one for name in names for one in left if _is_among(one.name, (name,))]))
            left = [one for one in left if not _is_among(one.name, names)]
        return [group for group in (*groups, Group("More", left)) if group.fields]

    def read(self, typed: Mapping[str, str]) -> dict[str, Any]:
        """A blank field gives None, which means its default. A blank secret is left as it is."""
        given: dict[str, Any] = {}
        for one in self._fields:
            text = typed.get(one.name, "")
            if one.control != "secret" or text or f"{one.name}:remove" in typed:
                *parents, last = one.name.split(".")
                within = given
                for parent in parents:
                    within = within.setdefault(parent, {})
                within[last] = _meant(one, text)
        return given


def _is_among(name: str, names: tuple[str, ...]) -> bool:
    return name in names or name.partition(".")[0] in names


def _fields(model: type[BaseModel], prefix: str = "") -> Iterator[Field]:
    for attribute, spec in model.model_fields.items():
        name, types = prefix + (spec.alias or attribute), _bare(spec.annotation)
        if isinstance(types[0], type) and issubclass(types[0], BaseModel):
            yield from _fields(types[0], f"{name}.")
            continue
        default = None if spec.is_required() else to_jsonable_python(spec.get_default(call_default_factory=True))
        kind = get_origin(types[0]) or types[0]
        choices = get_args(types[0]) if kind is Literal else _YES_OR_NO if kind is bool and NoneType in types else ()
        control = wording.CONTROLS.get(name) or ("choice" if choices else _PLAIN.get(kind, "yaml"))
        yield Field(name, control, spec.is_required(), default, choices)


def _bare(annotation: Any) -> list[Any]:
    """The members of a union, without their annotations."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [bare for member in get_args(annotation) for bare in _bare(member)]
    return [annotation]


def _shown(one: Field, stored: Any) -> Any:
    for key in one.name.split("."):
        stored = stored.get(key) if stored else None
    if one.control == "check":
        return one.default if stored is None else stored
    if one.control == "secret":
        return bool(stored)
    return "" if stored is None else _written(one.control, stored)


def _written(control: Control, value: Any) -> str:
    """A list is written with commas unless that would lose something. An entry with one key stands for its value."""
    if control == "list":
        entries = [next(iter(one.values())) if isinstance(one, dict) and len(one) == 1 else one for one in value]
        if entries and all(isinstance(one, str) and _split(one) == [one] and one[0] != "[" for one in entries):
            return ", ".join(entries)
    if control in ("list", "yaml"):
        flow = control == "list"
        return yaml.safe_dump(value, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=1e9).strip()
    return str(value).lower() if isinstance(value, bool) else str(value)


def _meant(one: Field, text: str) -> Any:
    if one.control == "check":
        return None if bool(text) == one.default else bool(text)
    if not text.strip():
        return None
    if one.control == "yaml" or (one.control == "list" and text.lstrip().startswith("[")):
        return parse_yaml(text, Path(one.label), as_typed=True).data
    return _split(text) if one.control == "list" else text


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
