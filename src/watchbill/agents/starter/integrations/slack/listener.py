"""Mentions, direct messages and pressed buttons in."""

import asyncio
import html
import logging
from typing import Any

from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.web.async_client import AsyncWebClient

from watchbill.agents.integrations import Host, SenderRefusedError
from watchbill.base.errors import WatchbillError

from ._api import BUTTONS, web_client

log = logging.getLogger(__name__)

_SPOKEN = (None, "file_share", "thread_broadcast")
"""Other subtypes are edits, joins and the like."""


async def listen(host: Host) -> None:
    web = web_client(host.setting)
    mention = f"<@{(await web.auth_test())['user_id']}>"

    async def handle(client: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
        """Slack wants an answer within 3 seconds. It sends a message again if it gets none, but no pressed button."""
        try:
            if request.type == "events_api":
                await _hear(host, request.payload["event"], mention)
        except SenderRefusedError:
            pass
        except WatchbillError as error:
            log.warning("A message from Slack was not taken. %s", error)
            if error.http_status >= 500:
                return
        await client.send_socket_mode_response({"envelope_id": request.envelope_id})
        if request.payload.get("type") == "block_actions":
            await _decide(host, web, request.payload)

    socket = SocketModeClient(host.setting("SLACK_APP_TOKEN"), web_client=web)
    socket.socket_mode_request_listeners.append(handle)
    try:
        socket.wss_uri = await socket.issue_new_wss_url()  # `connect` would try a wrong token for ever.
        await socket.connect()  # type: ignore[no-untyped-call]
        await asyncio.Event().wait()
    finally:
        await socket.close()  # type: ignore[no-untyped-call]


async def _hear(host: Host, event: dict[str, Any], mention: str) -> None:
    direct = event["type"] == "message" and event.get("channel_type") == "im"
    text = html.unescape(event.get("text", "").replace(mention, "")).strip()
    spoken = "user" in event and not event.get("bot_id") and event.get("subtype") in _SPOKEN
    if (direct or event["type"] == "app_mention") and spoken and text:
        channel = event["channel"]
        await host.receive(
            text,
            event_id=f"{channel}:{event['ts']}",  # One message can come as two events.
            sender=event["user"],
            conversation=channel,
            reply_to={"channel_id": channel, "thread_ts": event.get("thread_ts", None if direct else event["ts"])},
        )


async def _decide(host: Host, web: AsyncWebClient, payload: dict[str, Any]) -> None:
    action, user, message = payload["actions"][0], payload["user"]["id"], payload["message"]
    if (approved := BUTTONS.get(action["action_id"])) is None:
        return
    channel = payload["channel"]["id"]
    try:
        await host.decide(action["value"], approved=approved, sender=user)
    except WatchbillError as error:
        await web.chat_postEphemeral(channel=channel, user=user, text=html.escape(error.cause, quote=False))
        return
    verdict = f"{'Approved' if approved else 'Denied'} by <@{user}>."
    question = [block for block in message["blocks"] if block["type"] != "actions"]
    blocks = [*question, {"type": "section", "text": {"type": "mrkdwn", "text": verdict}}]
    await web.chat_update(channel=channel, ts=message["ts"], text=verdict, blocks=blocks)
