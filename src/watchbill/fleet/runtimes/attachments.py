"""The list of servers that the user has attached, in `attached.yaml`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.files import locked, write_atomic
from watchbill.base.yaml_file import read_yaml
from watchbill.fleet.settings import fleet_folder


class AttachedModel(msgspec.Struct, frozen=True):
    id: str
    context_window: int | None = None


class Attachment(msgspec.Struct, frozen=True):
    name: str
    base_url: str
    models: list[AttachedModel] = []
    """As listed when it was attached. They stay known while it is down, so that the error can say so."""


class _File(msgspec.Struct):
    version: Literal[1]
    servers: list[Attachment]


def attachments_path() -> Path:
    return fleet_folder() / "attached.yaml"


def read_attachments() -> list[Attachment]:
    path = attachments_path()
    if not path.exists():
        return []
    try:
        return msgspec.convert(read_yaml(path).data, _File).servers
    except msgspec.ValidationError as error:
        raise WatchbillError(f"{path}: {error}.", "Mend that field, or delete the file and attach again.") from error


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
    path = attachments_path()
    with locked(path.with_suffix(".lock")):
        servers = {server.name: server for server in read_attachments()}
        yield servers
        write_atomic(path, msgspec.yaml.encode(_File(1, list(servers.values()))))
