"""Invitations, each good for one node and one hour."""

import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, Self

import msgspec

from watchbill.base.errors import UsageError
from watchbill.base.files import locked, write_atomic
from watchbill.base.node_key import from_base64, to_base64
from watchbill.fleet.errors import NotAMemberError
from watchbill.fleet.nodes.roster import ADDRESS_PATTERN
from watchbill.fleet.records import read_record
from watchbill.fleet.settings import fleet_folder

_LIFE_SECONDS = 3600
_TEXT = re.compile(rf"wb1/([\w-]{{22}})([\w-]{{43}})@({ADDRESS_PATTERN})", re.ASCII)


class Invitation(NamedTuple):
    secret: str
    fingerprint: bytes
    """Of the inviting node's certificate, so that the secret goes to no impostor."""
    address: str

    def __str__(self) -> str:
        return f"wb1/{self.secret}{to_base64(self.fingerprint)}@{self.address}"

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _TEXT.fullmatch("".join(text.split()))):
            raise UsageError("This is not a whole invitation.", "Copy all of what `watchbill fleet invite` printed.")
        return cls(found[1], from_base64(found[2]), found[3])

    def note_accepted(self) -> None:
        with _editing() as file:
            file.accepted.append(_hashed(self.secret))

    def was_accepted(self) -> bool:
        """By this node. A daemon is restarted with the words that first started it, invitation and all."""
        return _hashed(self.secret) in _read().accepted


class _File(msgspec.Struct):
    """Secrets stand here as their hashes, so that reading the file reveals none."""

    version: Literal[1]
    made_at: dict[str, int] = {}
    accepted: list[str] = []


def new_secret() -> str:
    secret = to_base64(os.urandom(16))
    with _editing() as file:
        file.made_at[_hashed(secret)] = int(time.time())
    return secret


def redeem(secret: str) -> None:
    with _editing() as file:
        if file.made_at.pop(_hashed(secret), None) is None:
            raise NotAMemberError("The invitation is used, expired or unknown.", "Run `watchbill fleet invite` again.")


def _path() -> Path:
    return fleet_folder() / "invitations.yaml"


def _read() -> _File:
    """One from the future has expired too, or a clock that is set back would lengthen its life without bound."""
    stored = read_record(_path(), _File) if _path().exists() else _File(1)
    unexpired = {key: moment for key, moment in stored.made_at.items() if abs(time.time() - moment) <= _LIFE_SECONDS}
    return _File(1, unexpired, [*stored.accepted])


@contextmanager
def _editing() -> Iterator[_File]:
    with locked(_path().with_suffix(".lock")):
        yield (file := _read())
        write_atomic(_path(), msgspec.yaml.encode(file), mode=0o600)


def _hashed(secret: str) -> str:
    return f"sha256:{hashlib.sha256(secret.encode()).hexdigest()}"
