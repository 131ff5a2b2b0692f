"""The files of a channel's workspace, as the API and the pages read and write them."""

import errno
import os
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.channels import Channel
from watchbill.agents.folders import MAX_FILE_BYTES, Folders
from watchbill.base.errors import NotFoundError, UsageError
from watchbill.base.files import write_atomic
from watchbill.base.text import storable

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_MOST_FILES = 2000
_BAD_NAME = (errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG)


class ChannelFile(msgspec.Struct):
    path: str
    section: str
    """`active`, `archive`, `data` or `other`."""
    size: int


class ChannelFiles:
    def __init__(self, runtime: "Runtime", channel: Channel, *, whole: bool = False) -> None:
        """With `whole`, the files of its bot's workspace, in which the channel's are one folder."""
        self._folders = Folders.of(runtime.catalogue.get(Bot, channel.bot_id), runtime.settings)
        self._folder = self._folders.root if whole else self._folders.channel(channel.id)

    def all(self) -> list[ChannelFile]:
        files = []
        for path in self._folders.files(self._folder, "**/[!.]*")[:_MOST_FILES]:
            name = path.relative_to(self._folder)
            top = name.parts[0] if name.parts[0] in ("archive", "data") else "other"
            section = "active" if len(name.parts) == 1 and name.suffix.lower() == ".md" else top
            files.append(ChannelFile(storable(name.as_posix()), section, path.stat().st_size))
        return files

    def read(self, name: str) -> str:
        if (path := self._existing(name)).stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{name} is larger than {MAX_FILE_BYTES:,} bytes.", f"Open {path} itself.")
        return storable(path.read_text(encoding="utf-8-sig", errors="replace"))

    def write(self, name: str, content: str) -> None:
        try:
            write_atomic(self._path(name), content.encode())
        except OSError as error:
            if error.errno in _BAD_NAME:
                raise UsageError(f"{name} cannot be written: {error.strerror}.") from error
            raise

    def delete(self, name: str) -> None:
        self._existing(name).unlink()

    def _path(self, name: str) -> Path:
        path = self._folder / name
        if "\0" in name or len(name) > 1000 or self._folder not in path.parents or not self._folders.holds(path):
            raise UsageError(f"{name!r} is not a path inside the channel's workspace.")
        return path

    def _existing(self, name: str) -> Path:
        if not os.path.isfile(path := self._path(name)):
            raise NotFoundError(f"The channel's workspace has no file {name!r}.")
        return path
