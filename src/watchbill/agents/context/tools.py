"""The tools that fetch what the prompt only names: skills, tools' parameters, memory files and earlier turns."""

from uuid import UUID

import msgspec
from pydantic import BaseModel, Field

from watchbill.agents.channels import Channel
from watchbill.agents.context.skills import known_skills
from watchbill.agents.messages import ToolResult
from watchbill.agents.tools.tool import Tool, always, as_json
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import NotFoundError, WatchbillError
from watchbill.base.text import did_you_mean


class GetSkill(BaseModel):
    """Fetch the whole text of a skill."""

    skill_id: str


async def _get_skill(turn: Turn, given: GetSkill) -> ToolResult:
    """A bot that lists no skills of its own may fetch any."""
    known, draft = known_skills(turn), turn.draft
    allowed = [name for name in [*draft.equipment.skills, *draft.mentioned.get("skills", ())] if name in known]
    if not turn.bot.skills:
        allowed = [name for name in known if name in allowed or name not in turn.channel.config.skills_disabled]
    if given.skill_id not in allowed:
        raise NotFoundError(f"You have no skill {given.skill_id!r}.", did_you_mean(given.skill_id, allowed))
    return ToolResult(known[given.skill_id].text)


class GetWorkspaceSkill(BaseModel):
    """Fetch a skill of the shared workspace by its path."""

    skill_path: str


async def _get_workspace_skill(turn: Turn, given: GetWorkspaceSkill) -> ToolResult:
    return await _get_skill(turn, GetSkill(skill_id=given.skill_path.removeprefix("/workspace/")))


class GetToolInfo(BaseModel):
    """Get the parameters of one of your tools, and have it offered from now on."""

    tool_name: str


async def _get_tool_info(turn: Turn, given: GetToolInfo) -> ToolResult:
    tools = turn.draft.tools
    if given.tool_name not in tools:
        raise NotFoundError(f"You have no tool {given.tool_name!r}.", did_you_mean(given.tool_name, list(tools)))
    turn.draft.offer([given.tool_name])
    return ToolResult(msgspec.json.encode(tools[given.tool_name].schema).decode())


class GetMemoryFile(BaseModel):
    """Read one of your memory files: MEMORY, a date, a reference's name, or a path under memory/."""

    name: str


async def _get_memory_file(turn: Turn, given: GetMemoryFile) -> ToolResult:
    name = given.name.removeprefix("/workspace/").removeprefix("memory/").removesuffix(".md") + ".md"
    for folder in ("", "logs", "reference"):
        path = turn.folders.memory / folder / name
        if path.is_relative_to(turn.folders.memory) and (text := turn.folders.read(path)):
            return ToolResult(text)
    raise NotFoundError(f"There is no memory file {name}, or it is empty.")


class ReadHistory(BaseModel, coerce_numbers_to_str=True):
    """Look up earlier turns of this conversation."""

    section: str = Field(description="'search:WORDS', 'index', a section's number, or 'tool:ID' for a whole result")
    offset: int = Field(0, ge=0, description="The character to start from")
    channel_id: UUID | None = None


async def _read_history(turn: Turn, given: ReadHistory) -> ToolResult:
    sections, channel = turn.runtime.sections, await readable_channel(turn, given.channel_id)
    kind, _, detail = given.section.strip().partition(":")
    if kind == "index":
        text = "\n".join(section.line("standard") for section in await sections.newest(channel.id, 1000))
    elif kind == "tool":
        text = await sections.tool_result(channel.id, detail.strip())
    elif (number := kind.removeprefix("#")).isdecimal() and len(number) < 10:
        text = await sections.text(channel.id, int(number))
    else:
        text = "\n".join(await sections.search(channel.id, detail if kind == "search" else given.section))
    end = given.offset + turn.model.result_chars - 100
    more = f"\n[{len(text):,} characters in all. Read on with offset {end}.]" if len(text) > end else ""
    return ToolResult(text[given.offset : end] + more or "Nothing was found.")


async def readable_channel(turn: Turn, channel_id: UUID | None) -> Channel:
    """This turn's channel, or another that is the bot's own. Other bots' need `cross_workspace_access`."""
    if channel_id is None or channel_id == turn.channel.id:
        return turn.channel
    channel = await turn.runtime.channels.get(channel_id)
    if channel.bot_id != turn.bot.id and not turn.bot.cross_workspace_access:
        raise WatchbillError("That channel is another bot's.")
    return channel


class ListWorkspaceChannels(BaseModel):
    """List the channels whose files you can search."""


async def _list_workspace_channels(turn: Turn, given: ListWorkspaceChannels) -> ToolResult:
    channels = [
        {"id": channel.id, "name": channel.name, "bot_id": channel.bot_id}
        for channel in await turn.runtime.channels.recent(1000)
        if channel.config.channel_workspace_enabled
        and (channel.bot_id == turn.bot.id or turn.bot.cross_workspace_access)
    ]
    return ToolResult(as_json(channels=channels))


TOOLS = [
    Tool.typed("get_skill", GetSkill, _get_skill, parallel=always),
    Tool.typed("get_workspace_skill", GetWorkspaceSkill, _get_workspace_skill, parallel=always),
    Tool.typed("get_tool_info", GetToolInfo, _get_tool_info),
    Tool.typed("get_memory_file", GetMemoryFile, _get_memory_file, parallel=always),
    Tool.typed("read_conversation_history", ReadHistory, _read_history, parallel=always),
    Tool.typed("list_workspace_channels", ListWorkspaceChannels, _list_workspace_channels, parallel=always),
]
