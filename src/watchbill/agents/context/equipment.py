"""The steps that settle which tools, skills and delegates the bot has in this channel."""

from collections.abc import Iterable

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.carapace import Carapace, Delegate, resolve
from watchbill.agents.catalogue.integration import Integration, activated_carapaces
from watchbill.agents.catalogue.values import SkillEntry
from watchbill.agents.context.draft import Draft
from watchbill.agents.turns.turn import Turn


def _narrowed(names: Iterable[str], override: Iterable[str] | None, disabled: Iterable[str] = ()) -> list[str]:
    return [name for name in names if (name not in disabled if override is None else name in override)]


async def channel_overrides(draft: Draft, turn: Turn) -> None:
    own, config = draft.equipment, turn.channel.config
    own.local_tools = _narrowed(own.local_tools, config.local_tools_override, config.local_tools_disabled)
    own.mcp_servers = _narrowed(own.mcp_servers, config.mcp_servers_override, config.mcp_servers_disabled)
    own.client_tools = _narrowed(own.client_tools, config.client_tools_override, config.client_tools_disabled)
    own.pinned_tools = _narrowed(own.pinned_tools, config.pinned_tools_override)
    if config.skills_override is None:
        own.add_skills(config.skills_extra)
        own.skills = {name: own.skills[name] for name in _narrowed(own.skills, None, config.skills_disabled)}
    else:
        own.skills = {
            entry.id: entry if "mode" in entry.model_fields_set else own.skills[entry.id]
            for entry in config.skills_override
            if entry.id in own.skills
        }
    own.carapaces += config.carapaces_extra
    own.grant(*turn.request.tools)
    own.add_skills(SkillEntry(id=name, mode="pinned") for name in turn.request.skills)


async def integration_activation(draft: Draft, turn: Turn) -> None:
    if names := turn.channel.config.activated_integrations:
        draft.equipment.carapaces += activated_carapaces(names, turn.runtime.catalogue.all(Integration))


async def carapaces(draft: Draft, turn: Turn) -> None:
    """What they add obeys the channel's `_disabled` lists, but not its `_override` lists."""
    own, config = draft.equipment, turn.channel.config
    wanted = _narrowed(own.carapaces, None, config.carapaces_disabled) + turn.request.carapaces
    resolved = resolve(wanted, turn.runtime.catalogue.all(Carapace))
    own.carapaces = [carapace.id for carapace in resolved]
    for carapace in resolved:
        own.local_tools += _narrowed(carapace.local_tools, None, config.local_tools_disabled)
        own.mcp_servers += _narrowed(carapace.mcp_tools, None, config.mcp_servers_disabled)
        own.pinned_tools += carapace.pinned_tools
        own.add_skills(entry for entry in carapace.skills if entry.id not in config.skills_disabled)
        for delegate in carapace.delegates:
            own.delegates.setdefault(delegate.id, delegate)
        draft.system.add(f"the carapace {carapace.id}", carapace.system_prompt_fragment)
    if resolved:
        turn.emit("carapace_context", count=len(resolved), chars=sum(len(c.system_prompt_fragment) for c in resolved))


async def delegates(draft: Draft, turn: Turn) -> None:
    own, catalogue = draft.equipment, turn.runtime.catalogue
    bots = catalogue.all(Bot)
    for name in bots if "*" in turn.bot.delegate_bots else turn.bot.delegate_bots:
        own.delegates.setdefault(name, Delegate(id=name, type="bot"))
    lines = []
    for name, delegate in list(own.delegates.items()):
        target = bots.get(name) if delegate.type == "bot" else catalogue.all(Carapace).get(name)
        if target is None or target is turn.bot:
            del own.delegates[name]
        else:
            lines.append(f"- {name}: {delegate.description or getattr(target, 'description', '') or target.name}")
    for name in draft.mentioned.get("bots", ()):
        own.delegates.setdefault(name, Delegate(id=name, type="bot"))
    if own.delegates:
        own.grant("delegate_to_agent")
    if lines:
        draft.system.add(
            "the list of delegates", "\n".join(["You can hand work to these with delegate_to_agent:", *lines])
        )
        turn.emit("delegate_index", count=len(lines))
