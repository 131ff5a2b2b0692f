"""The folders of a bot that are searched, and which of their files."""

from uuid import UUID

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.folders import Folders
from watchbill.agents.retrieval.records import Folder


def workspace_folder(bot: Bot, folders: Folders) -> Folder:
    """Without the channels' files, which one channel must not leak to another."""
    return Folder(folders.own, bot.workspace.indexing.patterns, ("/channels/",), watch=True)


def memory_folder(folders: Folders) -> Folder:
    return Folder(folders.memory, ("*.md", "*.txt"))


def channel_folder(folders: Folders, channel_id: UUID, *, archive_only: bool = False) -> Folder:
    return Folder(folders.channel(channel_id), ("/archive/" if archive_only else "*",))
