"""The routes of a channel's heartbeat."""

from fastapi import APIRouter, Response

from watchbill.agents.routes.access import Admin
from watchbill.agents.routes.channels import Found
from watchbill.agents.routes.wire import Fields, Limit, reply

router = APIRouter(prefix="/api/v1/admin/channels/{channel_id}/heartbeat", tags=["heartbeats"])

_SHOWN_ONLY = ("channel_id", "next_run_at", "consecutive_failures", "history")


@router.get("")
async def get_heartbeat(channel: Found, runtime: Admin) -> Response:
    return reply((await runtime.heartbeats.get(channel.id)).public())


@router.put("")
async def change_heartbeat(channel: Found, body: Fields, runtime: Admin) -> Response:
    """Sets the keys that are given. A null puts one back to its default."""
    given = {key: value for key, value in body.given.items() if key not in _SHOWN_ONLY}
    return reply((await runtime.heartbeats.configure(channel, given)).public())


@router.post("/toggle")
async def toggle_heartbeat(channel: Found, runtime: Admin) -> Response:
    enabled = (await runtime.heartbeats.get(channel.id)).config.enabled
    return reply((await runtime.heartbeats.configure(channel, {"enabled": not enabled})).public())


@router.post("/fire")
async def fire_heartbeat(channel: Found, runtime: Admin) -> Response:
    """Run it now, whatever the hour."""
    return reply((await runtime.heartbeats.fire(channel)).public())


@router.get("/runs")
async def list_heartbeat_runs(channel: Found, runtime: Admin, limit: Limit = 100) -> Response:
    return reply(await runtime.heartbeats.history(channel.id, limit))
