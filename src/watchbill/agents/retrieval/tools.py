"""The tools with which a bot searches its files."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.folders import Folders
from watchbill.agents.messages import ToolResult
from watchbill.agents.retrieval.places import channel_folder, memory_folder, workspace_folder
from watchbill.agents.retrieval.records import Folder
from watchbill.agents.tools.tool import Tool, always, as_json
from watchbill.base.errors import WatchbillError

if TYPE_CHECKING:
    from watchbill.agents.turns.turn import Turn

_TOP_K = 10
_THRESHOLD = 0.15
"""Lower than for passages that are added unasked: a bot that searches can tell a weak match from a good one."""


class _Query(BaseModel):
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class SearchWorkspace(_Query):
    """Search the files in your workspace, by meaning and by words."""

    top_k: int | None = Field(None, ge=1, le=50, description="How many passages to give, 10 by default.")


class ReindexWorkspace(BaseModel):
    """Bring the search index of your workspace up to date, and count its files."""


class SearchMemory(_Query):
    """Search your memory files for what you noted earlier: facts, daily logs and reference notes."""


class SearchBotMemory(_Query):
    """Search another bot's memory files."""

    bot_id: str


class SearchChannelWorkspace(_Query):
    """Search a channel's files: its notes, its archive and its data."""

    channel_id: Annotated[UUID | None, BeforeValidator(lambda given: given or None)] = Field(
        None, description="Another channel than this one."
    )


class SearchChannelArchive(_Query):
    """Search the finished notes in this channel's archive."""


async def _search_workspace(turn: "Turn", given: SearchWorkspace) -> ToolResult:
    return await _search(turn, turn.folders, _indexed_workspace(turn), given.query, given.top_k or _TOP_K)


async def _reindex_workspace(turn: "Turn", given: ReindexWorkspace) -> ToolResult:
    return ToolResult(as_json(**asdict(await turn.runtime.retrieval.reindex(_indexed_workspace(turn)))))


async def _search_memory(turn: "Turn", given: SearchMemory) -> ToolResult:
    return await _search(turn, turn.folders, memory_folder(turn.folders), given.query)


async def _search_bot_memory(turn: "Turn", given: SearchBotMemory) -> ToolResult:
    folders = _folders_of(turn, given.bot_id)
    return await _search(turn, folders, memory_folder(folders), given.query)


async def _search_channel_workspace(turn: "Turn", given: SearchChannelWorkspace) -> ToolResult:
    channel_id, folders = given.channel_id or turn.channel.id, turn.folders
    if channel_id != turn.channel.id:
        folders = _folders_of(turn, (await turn.runtime.channels.get(channel_id)).bot_id)
    return await _search(turn, folders, channel_folder(folders, channel_id), given.query)


async def _search_channel_archive(turn: "Turn", given: SearchChannelArchive) -> ToolResult:
    archive = channel_folder(turn.folders, turn.channel.id, archive_only=True)
    return await _search(turn, turn.folders, archive, given.query)


def _indexed_workspace(turn: "Turn") -> Folder:
    if not turn.bot.workspace.indexing.enabled:
        raise WatchbillError("This bot's workspace is not indexed: workspace.indexing.enabled is false.")
    return workspace_folder(turn.bot, turn.folders)


def _folders_of(turn: "Turn", bot_id: str) -> Folders:
    if bot_id != turn.bot.id and not turn.bot.cross_workspace_access:
        raise WatchbillError("Only a bot with cross_workspace_access may search another bot's files.")
    return Folders.of(turn.runtime.catalogue.get(Bot, bot_id), turn.settings)


async def _search(turn: "Turn", folders: Folders, folder: Folder, query: str, top_k: int = _TOP_K) -> ToolResult:
    hits = await turn.runtime.retrieval.search_folder(folder, query, top_k, _THRESHOLD)
    results = [
        {"path": folders.as_named(folder.root / hit.key), "heading": hit.heading, "text": hit.text} for hit in hits
    ]
    return ToolResult(as_json(results=results))


TOOLS = [
    Tool.typed("search_workspace", SearchWorkspace, _search_workspace, parallel=always),
    Tool.typed("reindex_workspace", ReindexWorkspace, _reindex_workspace),
    Tool.typed("search_memory", SearchMemory, _search_memory, parallel=always),
    Tool.typed("search_bot_memory", SearchBotMemory, _search_bot_memory, parallel=always),
    Tool.typed("search_channel_workspace", SearchChannelWorkspace, _search_channel_workspace, parallel=always),
    Tool.typed("search_channel_archive", SearchChannelArchive, _search_channel_archive, parallel=always),
]
