"""The list of servers that the user has attached, in `attached.yaml`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from watchbill.base.errors import NotFoundError
from watchbill.base.files import locked, write_atomic
from watchbill.fleet.records import read_record
from watchbill.fleet.settings import fleet_folder


class AttachedModel(msgspec.Struct, frozen=True):
    id: str
    context_window: int | None = None


class Attachment(msgspec.Struct, frozen=True):
    name: str
    base_url: str
    runtime: str = "other"
    models: list[AttachedModel] = []
    """As listed when it was attached. They stay known while it is down, so that the error can say so."""

    def __post_init__(self) -> None:
        if urlsplit(self.base_url).scheme not in ("http", "https"):
            raise ValueError("base_url is not an HTTP address")

    @property
    def is_on_this_machine(self) -> bool:
        from watchbill.base.http_server import is_loopback

        return is_loopback(urlsplit(self.base_url).hostname or "")


class _File(msgspec.Struct):
    version: Literal[1]
    servers: list[Attachment]


def _path() -> Path:
    return fleet_folder() / "attached.yaml"


def read_attachments() -> list[Attachment]:
    try:
        return read_record(_path(), _File).servers
    except FileNotFoundError:
        return []


def save_attachment(server: Attachment) -> None:
    with _editing() as servers:
        servers[server.name] = server


def detach_server(name: str) -> Attachment:
    with _editing() as servers:
        if name not in servers:
            raise NotFoundError(f"No server {name!r} is attached.", "`watchbill fleet list` shows those that are.")
        return servers.pop(name)


@contextmanager
def _editing() -> Iterator[dict[str, Attachment]]:
    path = _path()
    with locked(path.with_suffix(".lock")):
        servers = {server.name: server for server in read_attachments()}
        yield servers
        write_atomic(path, msgspec.yaml.encode(_File(1, list(servers.values()))))
