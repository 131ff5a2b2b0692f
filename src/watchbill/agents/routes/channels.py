"""Channels: their settings and integrations."""

from typing import Annotated, Any
from uuid import UUID

import msgspec
from fastapi import APIRouter, Depends, Response
from pydantic import Field

from watchbill.agents import channel_setup
from watchbill.agents.catalogue.bot import Bot
from watchbill.agents.catalogue.integration import Integration
from watchbill.agents.channel_config import ChannelConfig
from watchbill.agents.channels import Binding, Channel, ChannelFacts
from watchbill.agents.routes.access import Admin, Admitted
from watchbill.agents.routes.wire import Body, Fields, Limit, reply, returns
from watchbill.agents.runtime import Runtime

router = APIRouter(prefix="/api/v1", tags=["channels"])

_SHOWN_ONLY = ("id", "client_id", "active_session_id", "created_at", "updated_at", "integrations")


async def _channel(channel_id: UUID, runtime: Admitted) -> Channel:
    return await runtime.channels.get(channel_id)


Found = Annotated[Any, Depends(_channel)]


class NewChannel(Body, extra="allow"):
    """Any other key is one of the channel's config."""

    bot_id: str = "default"
    client_id: str | None = Field(None, min_length=1, max_length=500)
    name: str | None = Field(None, max_length=channel_setup.LONGEST_NAME)
    activate_integrations: list[str] | None = None


class NewBinding(Body):
    integration_type: str
    client_id: str = Field(min_length=1, max_length=500)
    dispatch_config: dict[str, Any] | None = None
    display_name: str | None = None


class ListedChannel(ChannelFacts):
    integration: str | None
    category: str | None
    channel_workspace_enabled: bool
    activated_integrations: list[str]
    model_override: str


class DescribedChannel(ListedChannel):
    integrations: list[Binding]


class ShownConfig(ChannelConfig, frozen=True, extra="allow"):
    """With its heartbeat's keys too, each after `heartbeat_`."""

    name: str
    bot_id: str


class Activated(msgspec.Struct):
    integration_type: str
    activated: bool
    manifest: dict[str, Any] | None = None
    warnings: list[str] = []


def _listed(channel: Channel) -> dict[str, Any]:
    fields = channel.config.model_dump(mode="json") | msgspec.structs.asdict(channel)
    return {name: fields[name] for name in ListedChannel.__struct_fields__}


async def _described(runtime: Runtime, channel: Channel) -> dict[str, Any]:
    return _listed(channel) | {"integrations": await runtime.channels.bindings(channel.id)}


@router.get("/channels", responses=returns(list[ListedChannel]))
async def list_channels(runtime: Admitted, limit: Limit = 100) -> Response:
    return reply([_listed(channel) for channel in await runtime.channels.recent(limit)])


@router.post("/channels", status_code=201, responses=returns(DescribedChannel, 201))
async def create_channel(body: NewChannel, runtime: Admin) -> Response:
    """A client id that already has a channel gives that one."""
    config = dict(body.model_extra or {})
    if body.activate_integrations:
        config["activated_integrations"] = body.activate_integrations
    channel_setup.refuse_unfit(runtime, config)
    bot = runtime.catalogue.get(Bot, body.bot_id)
    channel = await runtime.channels.open(bot.id, client_id=body.client_id, name=body.name)
    return reply(await _described(runtime, await runtime.channels.change(channel, config)), 201)


@router.get("/channels/{channel_id}", responses=returns(DescribedChannel))
async def get_channel(channel: Found, runtime: Admitted) -> Response:
    return reply(await _described(runtime, channel))


@router.put("/channels/{channel_id}", responses=returns(DescribedChannel))
async def change_channel(channel: Found, body: Fields, runtime: Admin) -> Response:
    """What only the server sets is ignored, so that a channel can be sent back as it was read."""
    given = {key: value for key, value in body.given.items() if key not in _SHOWN_ONLY}
    return reply(await _described(runtime, await channel_setup.configure(runtime, channel, given)))


@router.delete("/channels/{channel_id}", status_code=204)
async def delete_channel(channel: Found, runtime: Admin) -> None:
    await runtime.cancel(channel.id)
    await runtime.channels.delete(channel)


@router.get("/channels/{channel_id}/config", response_model=ShownConfig)
@router.get("/admin/channels/{channel_id}/settings", response_model=ShownConfig)
async def get_config(channel: Found, runtime: Admin) -> Response:
    heartbeat = (await runtime.heartbeats.get(channel.id)).config.model_dump(mode="json")
    config = channel.config.model_dump(mode="json") | {f"heartbeat_{key}": value for key, value in heartbeat.items()}
    return reply({"name": channel.name, "bot_id": channel.bot_id} | config)


@router.put("/channels/{channel_id}/config", response_model=ShownConfig)
@router.patch("/channels/{channel_id}/config", response_model=ShownConfig)
@router.put("/admin/channels/{channel_id}/settings", response_model=ShownConfig)
async def change_config(channel: Found, body: Fields, runtime: Admin) -> Response:
    """Sets the keys that are given. A null puts one back to its default."""
    return await get_config(await channel_setup.configure(runtime, channel, body.given), runtime)


@router.get("/channels/{channel_id}/integrations", responses=returns(list[Binding]))
async def list_bindings(channel: Found, runtime: Admin) -> Response:
    return reply(await runtime.channels.bindings(channel.id))


@router.post("/channels/{channel_id}/integrations", status_code=201, responses=returns(Binding, 201))
async def bind(channel: Found, body: NewBinding, runtime: Admin) -> Response:
    await runtime.channels.bind(channel, binding := Binding(**body.model_dump()))
    return reply(binding, 201)


@router.post("/channels/{channel_id}/integrations/{name}/activate", responses=returns(Activated))
async def activate(channel: Found, name: str, runtime: Admin) -> Response:
    channel = await channel_setup.set_activated(runtime, channel, name, active=True)
    manifest = runtime.catalogue.get(Integration, name).public()["activation"]
    suitable = channel_setup.compatible_templates(runtime, channel)
    warnings = []
    if suitable and channel.config.workspace_schema_template_id not in suitable:
        warnings.append(f"The channel's template does not suit {name}. These do: {', '.join(suitable)}.")
    return reply(Activated(name, True, manifest, warnings))


@router.post("/channels/{channel_id}/integrations/{name}/deactivate", responses=returns(Activated))
async def deactivate(channel: Found, name: str, runtime: Admin) -> Response:
    await channel_setup.set_activated(runtime, channel, name, active=False)
    return reply(Activated(name, False))
