"""The tools with which a bot sees and changes how the server is set up. A change needs a person's approval."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, Field

from watchbill import __version__
from watchbill.agents import channel_setup
from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.carapace import Carapace
from watchbill.agents.catalogue.documents import Skill, Template
from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.catalogue.item import Item
from watchbill.agents.channels import Channel
from watchbill.agents.messages import ToolResult
from watchbill.agents.tools.tool import Given, Tool, always, as_json
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError
from watchbill.base.text import load_json

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime


def _parsed(value: Any) -> Any:
    """Models send a list or a map as itself, or as JSON in a string."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return load_json(value)
    return value


Config = Annotated[dict[str, Any] | None, BeforeValidator(_parsed)]
Entries = Annotated[
    str | list[Any] | None, BeforeValidator(_parsed), Field(description="Names with commas between, or a JSON array")
]


async def changes_setup(runtime: "Runtime", given: Given) -> str:
    return "" if given.get("action") in ("list", "get") else "This changes how the server is set up."


async def _manage(turn: Turn, kind: type[Item], action: str, item_id: str | None, fields: dict[str, Any]) -> ToolResult:
    catalogue = turn.runtime.catalogue
    if action == "list":
        shown = {"id", "name", "description", "model", "source_type"}
        return ToolResult(as_json(**{kind.kind: [it.model_dump(include=shown) for it in catalogue.all(kind).values()]}))
    if not item_id:
        raise WatchbillError(f"The action {action} needs the {kind.noun}'s id.")
    if action == "delete":
        await catalogue.delete(kind, item_id)
        return ToolResult(as_json(ok=True))
    if action == "create":
        await catalogue.create(kind, fields | {"id": item_id}, "tool")
    elif action == "update":
        await catalogue.update(kind, item_id, fields)
    return ToolResult(as_json(**catalogue.get(kind, item_id).model_dump(mode="json", exclude_defaults=True)))


class ManageCarapace(BaseModel):
    """List, read, create or update carapaces: bundles of tools, skills and instructions."""

    action: Literal["list", "get", "create", "update"]
    id: str | None = None
    name: str | None = None
    description: str | None = None
    system_prompt_fragment: str | None = None
    skills: Entries = None
    local_tools: Entries = None
    pinned_tools: Entries = None
    mcp_tools: Entries = None
    includes: Entries = None
    delegates: Entries = None
    tags: Entries = None


async def _manage_carapace(turn: Turn, given: ManageCarapace) -> ToolResult:
    fields = given.model_dump(exclude={"action", "id"}, exclude_none=True)
    return await _manage(turn, Carapace, given.action, given.id, fields)


class ManageBot(BaseModel):
    """List, read, create, update or delete bots."""

    action: Literal["list", "get", "create", "update", "delete"]
    bot_id: str | None = None
    config: Config = Field(None, description="Such as name, model, system_prompt, local_tools, skills and carapaces")


async def _manage_bot(turn: Turn, given: ManageBot) -> ToolResult:
    return await _manage(turn, Bot, given.action, given.bot_id, given.config or {})


class ManageChannel(BaseModel):
    """List, create or configure channels."""

    action: Literal["list", "create", "configure"]
    name: str | None = Field(None, max_length=channel_setup.LONGEST_NAME)
    bot_id: str | None = None
    channel_id: UUID | None = Field(None, description="For configure; this channel by default")
    config: Config = Field(
        None, description="Such as channel_prompt, model_override, channel_workspace_enabled and carapaces_extra"
    )


async def _manage_channel(turn: Turn, given: ManageChannel) -> ToolResult:
    runtime, config = turn.runtime, given.config or {}
    if given.action == "list":
        return ToolResult(as_json(channels=list(map(_named, await runtime.channels.recent()))))
    if given.action == "create":
        channel_setup.refuse_unfit(runtime, config)
        channel = await runtime.channels.open(runtime.catalogue.get(Bot, given.bot_id or turn.bot.id).id)
    else:
        channel = await runtime.channels.get(given.channel_id or turn.channel.id)
    channel = await channel_setup.configure(runtime, channel, {"name": given.name, "bot_id": given.bot_id} | config)
    shown = channel.config.model_dump(mode="json", exclude_defaults=True, exclude={"dispatch_config"})
    return ToolResult(as_json(**_named(channel), config=shown))


def _named(channel: Channel) -> dict[str, object]:
    return {"id": channel.id, "name": channel.name, "bot_id": channel.bot_id}


class GetSystemStatus(BaseModel):
    """See this server's bots, channels, carapaces, skills, integrations and MCP servers, and what is broken."""


async def _get_system_status(turn: Turn, given: GetSystemStatus) -> ToolResult:
    runtime = turn.runtime
    status = as_json(
        version=__version__,
        **{kind.kind: list(runtime.catalogue.all(kind)) for kind in (Bot, Carapace, Skill, Template, Integration)},
        channels=list(map(_named, await runtime.channels.recent())),
        mcp_servers=runtime.toolbox.mcp.states(),
        pending_approvals=len(await runtime.approvals.recent(status="pending")),
        errors=[error.cause for error in runtime.catalogue.errors()],
    )
    return ToolResult(status)


TOOLS = [
    Tool.typed("manage_carapace", ManageCarapace, _manage_carapace, caution=changes_setup),
    Tool.typed("manage_bot", ManageBot, _manage_bot, caution=changes_setup),
    Tool.typed("manage_channel", ManageChannel, _manage_channel, caution=changes_setup),
    Tool.typed("get_system_status", GetSystemStatus, _get_system_status, parallel=always),
]
