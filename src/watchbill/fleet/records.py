"""YAML files that each hold one typed record."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.base.files import read_text
from watchbill.base.yaml_file import parse_yaml

T = TypeVar("T")


def read_record(path: Path, kind: type[T]) -> T:
    """Parsed again only when the file has changed, so a server may ask on every request. Do not alter the result."""
    status = path.stat()
    key: Any = kind
    record: T = _parsed(path, key, (status.st_ino, status.st_mtime_ns, status.st_size))
    return record


@lru_cache(maxsize=65_536)
def _parsed(path: Path, kind: Any, stamp: tuple[int, int, int]) -> Any:
    file = parse_yaml(read_text(path), path, as_typed=True)
    try:
        return msgspec.convert(file.data, kind, strict=False)
    except msgspec.ValidationError as error:
        field = str(error).partition(" - at `$")[2]
        keys = [int(key) if key.isdigit() else key for key in re.findall(r"\w+", field)]
        raise WatchbillError(f"{file.where(keys)}: {error}.", "Mend that field, or move the file away.") from error


def slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")
