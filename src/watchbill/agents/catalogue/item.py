"""What all definitions share: where their files are, how one is read, and how a mistake in it is reported."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar, get_args

from pydantic import BaseModel, Field, ValidationError, model_validator

from watchbill.agents.settings import Settings
from watchbill.base.errors import UsageError, WatchbillError
from watchbill.base.files import read_text
from watchbill.base.text import did_you_mean, storable_json
from watchbill.base.yaml_file import YamlFile, parse_yaml

SourceType = Literal["system", "file", "integration", "manual", "tool"]
T = TypeVar("T", bound="Typed")
Keys = tuple[str | int, ...]

_MOST_YAML_BYTES = 2**20
_MOST_MARKDOWN_BYTES = 8 * 2**20
_MOST_WARNINGS = 50
_FRONT_MATTER = re.compile(r"\A(---[ \t]*\n.*?)^---[ \t]*$\n?", re.S | re.M)


class Unheeded(NamedTuple):
    keys: Keys
    text: str
    inert: bool


class Typed(
    BaseModel, frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False, defer_build=True
):
    """A map that a person types. Keys may be in any letter case, and a blank value means the default."""

    inert: ClassVar[frozenset[str]] = frozenset()
    """Keys of the format that have no effect here. They are accepted, and `check` names them."""

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {str(key).lower(): value for key, value in data.items() if value is not None}

    @classmethod
    def unheeded_keys(cls, data: Any, keys: Keys = ()) -> Iterator[Unheeded]:
        """The keys in the data that do nothing."""
        if isinstance(data, list):
            for index, entry in enumerate(data):
                yield from cls.unheeded_keys(entry, (*keys, index))
        elif isinstance(data, dict):
            known = {spec.alias or name: spec for name, spec in cls.model_fields.items()}
            last = {str(key).lower(): key for key in data}
            for key, value in data.items():
                name = str(key).lower()
                if last[name] != key:
                    yield Unheeded((*keys, key), f"overruled key {key!r}: {last[name]!r} is the same one.", inert=False)
                elif name in cls.inert:
                    yield Unheeded((*keys, key), f"the key {name!r} is not supported, and has no effect.", inert=True)
                elif name not in known:
                    hint = did_you_mean(name, [*known, *cls.inert])
                    yield Unheeded((*keys, key), f"unknown key {key!r}. {hint}".strip(), inert=False)
                else:
                    yield from _unheeded_within(known[name].annotation, value, (*keys, key))


def _unheeded_within(annotation: Any, data: Any, keys: Keys) -> Iterator[Unheeded]:
    arguments = get_args(annotation)
    if getattr(annotation, "__origin__", None) is dict:
        for key, value in data.items() if isinstance(data, dict) else ():
            yield from _unheeded_within(arguments[1], value, (*keys, key))
    elif arguments:
        for argument in arguments:
            yield from _unheeded_within(argument, data, keys)
    elif isinstance(annotation, type) and issubclass(annotation, Typed):
        yield from annotation.unheeded_keys(data, keys)


@dataclass
class Source:
    """One file of definitions."""

    path: Path
    within: Path
    """Its path from the config folder, or from its integration's."""
    prefix: str
    """What the default ids of its integration begin with."""
    source_type: SourceType
    settings: Settings = field(init=False)
    """Set before the file is read."""
    warnings: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What is no mistake, such as a key with no effect. Only `check` shows these."""

    def yaml(self) -> YamlFile:
        return parse_yaml(self._text(_MOST_YAML_BYTES), self.path, as_typed=True)

    def markdown(self) -> tuple[YamlFile, str]:
        """The front matter and the body. Front matter that is broken counts as empty, with a warning."""
        text = self._text(_MOST_MARKDOWN_BYTES)
        if match := _FRONT_MATTER.match(text):
            text = text[match.end() :]
            if len(match[1]) > _MOST_YAML_BYTES:
                raise WatchbillError(f"{self.path}: the front matter is larger than {_MOST_YAML_BYTES:,} bytes.")
            try:
                if isinstance((front := parse_yaml(match[1], self.path, as_typed=True)).data, dict):
                    return front, text
            except WatchbillError as error:
                self.warnings.append(error.cause)
        return YamlFile(self.path, {}, None), text

    def _text(self, most: int) -> str:
        if self.path.stat().st_size > most:
            raise WatchbillError(f"{self.path}: this file is larger than {most:,} bytes.", "Split it.")
        return read_text(self.path)


@dataclass(frozen=True)
class Place:
    """The config folder, or an integration's."""

    folder: Path
    prefix: str
    source_type: SourceType

    def sources(self, patterns: Iterable[str], suffixes: tuple[str, ...]) -> Iterator[Source]:
        for pattern in patterns:
            for path in sorted(self.folder.glob(f"{pattern}.*")):
                if path.suffix.lower() in suffixes and not path.name.startswith(".") and path.is_file():
                    yield Source(path, path.relative_to(self.folder), self.prefix, self.source_type)


class Item(Typed, frozen=True):
    """One definition. A subclass is a kind of them, and is listed in `kinds.py`."""

    kind: ClassVar[str]
    """Its plural, which names it in the database and in `check`."""
    noun: ClassVar[str]
    route: ClassVar[str | None] = None
    """Under `/api/v1`. Without one, the kind comes only from files."""
    patterns: ClassVar[tuple[str, ...]] = ()
    """Globs, with no suffix, from the config folder and from each integration's."""
    suffixes: ClassVar[tuple[str, ...]] = (".yaml", ".yml")
    secret_fields: ClassVar[tuple[str, ...]] = ()
    """Text that is encrypted at rest, never given out, and hidden wherever it turns up."""
    later_wins: ClassVar[bool] = False
    """Two of the user's files may have one id."""

    id: str = Field(pattern=r"^\w[^\x00-\x1f\\]*$", max_length=200)
    source_type: SourceType = "manual"
    source_path: str | None = None

    @classmethod
    def sources(cls, places: list[Place], settings: Settings) -> Iterable[Source]:
        return [source for place in places for source in place.sources(cls.patterns, cls.suffixes)]

    @classmethod
    def default_id(cls, source: Source) -> str:
        return source.path.stem

    @classmethod
    def read(cls, source: Source) -> Iterable[Self]:
        file = source.yaml()
        if not isinstance(file.data, dict):
            raise WatchbillError(f"{file.where()}: a {cls.noun} is a map of keys.", "Begin with 'name: ...'.")
        return [cls.from_file(source, file, file.data, id=cls.default_id(source))]

    @classmethod
    def from_file(cls, source: Source, file: YamlFile, data: dict[Any, Any], keys: Keys = (), **defaults: Any) -> Self:
        """Validate the map that stands under `keys` in the file."""
        for key in islice(cls.unheeded_keys(data, keys), _MOST_WARNINGS):
            (source.remarks if key.inert else source.warnings).append(f"{file.where(key.keys)}: {key.text}")
        given = {key: value for key, value in data.items() if value is not None}
        origin = {"source_type": source.source_type, "source_path": str(source.path)}
        try:
            return cls.model_validate(storable_json(defaults | given | origin))
        except ValidationError as error:
            place, problem = _first_problem(error)
            raise WatchbillError(f"{file.where((*keys, *place))}: {problem}", "Mend that value.") from None

    def references(self) -> Iterable[tuple[str, str]]:
        """The kind and id of everything that this names. One that is missing is skipped, and `check` warns of it."""
        return ()

    def secret_values(self) -> list[str]:
        return [getattr(self, name) for name in self.secret_fields]

    def public(self) -> dict[str, Any]:
        """As JSON, with only whether each secret is set."""
        hidden = {f"has_{name}": bool(getattr(self, name)) for name in self.secret_fields}
        return self.model_dump(mode="json", by_alias=True, exclude=set(self.secret_fields)) | hidden


def validated(model: type[T], fields: Mapping[str, Any], noun: str) -> T:
    """For what comes through the API or a tool, where a misspelt key can be refused at once."""
    for key in model.unheeded_keys(dict(fields)):
        if not key.inert:
            raise UsageError(f"This {noun} has an {key.text}")
    try:
        return model.model_validate(dict(fields))
    except ValidationError as error:
        raise UsageError(f"This {noun} is not valid: {_first_problem(error)[1]}") from None


def _first_problem(error: ValidationError) -> tuple[Keys, str]:
    problem = error.errors()[0]
    name = ".".join(map(str, problem["loc"]))
    return problem["loc"], f"{name}{': ' if name else ''}{problem['msg'].removeprefix('Value error, ').rstrip('.')}."
