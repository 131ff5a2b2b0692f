"""YAML files that each hold one typed record."""

import os
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect
from yaml import SafeLoader

from watchbill.base.errors import LaterReleaseError, WatchbillError
from watchbill.base.files import read_text
from watchbill.base.yaml_file import parse_yaml
from watchbill.fleet.errors import BadFileError

T = TypeVar("T")

_layout = cache(inspect.type_info)


def read_record(path: Path, kind: type[T]) -> T:
    """Parsed again only when the file has changed, so a server may ask on every request. Do not alter the result."""
    key: Any = kind
    record: T = _parsed(path, key, stamp_of(path.stat()))
    return record


def stamp_of(status: os.stat_result) -> str:
    """It differs once the file has changed."""
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"


def refuse_newer(fields: object, path: Path) -> None:
    """Every format is at its first version. SpacePilot's call it `schema`."""
    for name in ("version", "schema"):
        if isinstance(fields, dict) and isinstance(number := fields.get(name), int) and number > 1:
            error = LaterReleaseError(path)
            raise BadFileError(error.cause, error.next_step)


@lru_cache(maxsize=64)
def _parsed(path: Path, kind: Any, stamp: str) -> Any:
    try:
        file = parse_yaml(read_text(path), path, as_typed=True)
    except WatchbillError as error:
        raise BadFileError(error.cause, error.next_step) from error
    if file.data is None:
        raise BadFileError(f"{path} is empty.", "Fill it in, or remove it.")
    fields = _as_meant(file.data, _layout(kind))
    refuse_newer(fields, path)
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        field = str(error).partition(" - at `$")[2]
        keys = [int(key) if key.isdigit() else key for key in re.findall(r"\w+", field)]
        raise BadFileError(f"{file.where(keys)}: {error}.", "Mend that field, or move the file away.") from error


def _as_meant(value: object, layout: inspect.Type) -> object:
    """Only its field says whether `yes` and `1234567` are text. A blank optional field is absent."""
    match layout, value:
        case inspect.StructType(fields=fields), dict(typed):
            given = {str(key).lower(): item for key, item in typed.items()}
            present = (one for one in fields if one.name in given and (one.required or given[one.name] is not None))
            return {one.name: _as_meant(given[one.name], one.type) for one in present}
        case inspect.ListType(item_type=item), list(items):
            return [_as_meant(one, item) for one in items]
        case inspect.UnionType(types=(first, *_)), _:
            return _as_meant(value, first)
        case inspect.StrType(), int() | float() if not isinstance(value, bool):
            return str(value)
        case inspect.LiteralType(), str(text):
            return text.strip().lower()
        case inspect.BoolType(), str(text):
            return SafeLoader.bool_values.get(text.lower(), text)
        case inspect.IntType(), str(text):
            return text.replace("_", "")
    return value


def slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")
