"""The `space` group, and the files or the server that its commands act on."""

import os
from typing import TYPE_CHECKING, Any

import click

from watchbill import coord
from watchbill.cli.dialect import IDENTITY, PATH, ambient, announce, command_maker, given

if TYPE_CHECKING:
    from watchbill.coord import Desk, SpaceClient, SpaceStore

FOLLOW_S = 30
"""A follower asks again this often, which keeps its sessions online."""

STORAGE = [
    ambient("--root", type=PATH, help="Use ROOT/.seedrop/space, or ROOT itself if it has spaces/."),
    ambient("--data-dir", type=PATH, help="Use exactly this folder."),
]
command = command_maker([*STORAGE, ambient("--url", help="Use this server instead of the files."), *IDENTITY])


@click.group()
def space() -> None:
    """Exchange messages between agents."""


def store() -> "SpaceStore":
    root, data_dir = given("root"), given("data_dir")
    if root and not data_dir and (root / "spaces").is_dir():
        return coord.SpaceStore(root)
    return coord.SpaceStore.open(None if data_dir else root, data_dir=data_dir)


def server_token() -> str | None:
    from watchbill.base.settings import read_settings

    return read_settings().get("SPACE_TOKEN")


class Caller:
    """The acting passport's line to the files or to a server, which answer alike."""

    def __init__(self, *, changing: bool = False) -> None:
        passport = coord.ensure_passport(given("agent"), given("passport"))
        self._desk: Desk | SpaceClient
        if url := given("url") or os.environ.get("SEEDROP_SPACE_URL"):
            self._desk = coord.SpaceClient(url, given("agent") or passport.agent_id, server_token())
        else:
            self._desk = coord.Desk.of(store(), passport)
        self.passport_id = self._desk.passport_id
        if changing:
            announce(self.passport_id)

    def __call__(self, operation: str, **arguments: Any) -> Any:
        import msgspec

        stated = {name: value for name, value in arguments.items() if value is not None}
        return msgspec.to_builtins(self._desk.call(operation, **stated))
