"""Changes to a channel that must agree with the catalogue, and the files of its workspace."""

import errno
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.documents import Template
from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.catalogue.item import validated
from watchbill.agents.channel_config import ChannelConfig
from watchbill.agents.channels import Channel
from watchbill.agents.folders import MAX_FILE_BYTES, Folders
from watchbill.base.errors import MachineError, NotFoundError, UsageError
from watchbill.base.files import write_atomic
from watchbill.base.text import storable

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

_MOST_FILES = 2000
_BAD_NAME = (errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG)


def refuse_unfit(runtime: "Runtime", config: Mapping[str, Any], current: ChannelConfig | None = None) -> None:
    """Refuse a change that names a template or integration which is not there, or that the channel cannot have."""
    given = validated(ChannelConfig, config, "channel")
    if given.workspace_schema_template_id:
        runtime.catalogue.get(Template, given.workspace_schema_template_id)
    has_workspace = (given if "channel_workspace_enabled" in config else current or given).channel_workspace_enabled
    for name in set(given.activated_integrations) - set(current.activated_integrations if current else ()):
        activation = runtime.catalogue.get(Integration, name).activation
        if activation is None:
            raise UsageError(f"The integration {name!r} has nothing to activate.")
        if activation.requires_workspace and not has_workspace:
            raise UsageError(f"The integration {name!r} needs a workspace.", "Set channel_workspace_enabled first.")


async def configure(runtime: "Runtime", channel: Channel, fields: Mapping[str, Any]) -> Channel:
    """`fields` are keys of the channel's config, and may include `name`, `bot_id` and any `heartbeat_` key."""
    config = dict(fields)
    name, bot_id = config.pop("name", None), config.pop("bot_id", None)
    if bot_id is not None:
        runtime.catalogue.get(Bot, str(bot_id))
    heartbeat = {key.removeprefix("heartbeat_"): config.pop(key) for key in fields if key.startswith("heartbeat_")}
    refuse_unfit(runtime, config, channel.config)
    if heartbeat:
        await runtime.heartbeats.configure(channel, heartbeat)
    return await runtime.channels.change(channel, config, name=name and str(name)[:500], bot_id=bot_id and str(bot_id))


async def set_activated(runtime: "Runtime", channel: Channel, name: str, *, active: bool) -> Channel:
    others = [other for other in channel.config.activated_integrations if other != name]
    return await configure(runtime, channel, {"activated_integrations": others + [name] * active})


def compatible_templates(runtime: "Runtime", channel: Channel) -> list[str]:
    """The ids of the templates that suit the channel's activated integrations."""
    tags: set[str] = set()
    for name in channel.config.activated_integrations:
        integration = runtime.catalogue.all(Integration).get(name)
        tags |= {
            f"integration:{name}",
            *(integration.activation.compatible_templates if integration and integration.activation else ()),
        }
    return [template.id for template in runtime.catalogue.all(Template).values() if tags & set(template.all_tags)]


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
            raise MachineError.of(error) from error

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
