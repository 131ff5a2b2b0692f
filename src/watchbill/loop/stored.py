"""The loop's own small JSON files. Each has a version, and one from a later release is never written over."""

from pathlib import Path
from typing import TypeVar

import msgspec

from watchbill.base.errors import LaterReleaseError
from watchbill.base.files import read_text
from watchbill.coord import BrokenRecordError

VERSION = 1


class Stored(msgspec.Struct, tag_field="version", tag=VERSION):
    pass


class _Head(msgspec.Struct):
    version: int = VERSION


T = TypeVar("T", bound=Stored)


def read_stored(path: Path, kind: type[T], remedy: str = "Mend it, or delete it.") -> T | None:
    """None if there is no such file."""
    try:
        if msgspec.json.decode(text := read_text(path), type=_Head).version > VERSION:
            raise LaterReleaseError(path)
        return msgspec.json.decode(text, type=kind)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, RecursionError) as error:
        raise BrokenRecordError(path, str(error), next_step=remedy) from None


def name_for(identity: bytes) -> str:
    """A file's name for something that is too long, or has the wrong letters, to be one."""
    import hashlib  # Hooks load this module, and never come here.

    return hashlib.sha256(identity).hexdigest()[:16]
