"""Changes to a channel that must agree with the catalogue."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.documents import Template
from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.catalogue.item import validated
from watchbill.agents.channel_config import ChannelConfig
from watchbill.agents.channels import Channel
from watchbill.base.errors import UsageError

if TYPE_CHECKING:
    from watchbill.agents.runtime import Runtime

LONGEST_NAME = 500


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
    if len(str(name)) > LONGEST_NAME:
        raise UsageError(f"A channel's name has at most {LONGEST_NAME} characters.")
    if bot_id is not None:
        runtime.catalogue.get(Bot, str(bot_id))
    heartbeat = {key.removeprefix("heartbeat_"): config.pop(key) for key in fields if key.startswith("heartbeat_")}
    refuse_unfit(runtime, config, channel.config)
    if heartbeat:
        await runtime.heartbeats.configure(channel, heartbeat)
    return await runtime.channels.change(channel, config, name=name and str(name), bot_id=bot_id and str(bot_id))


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
