"""Replies, results and questions out."""

import html
import json
from collections.abc import Iterator
from typing import Any

from watchbill.agents.integrations import Delivery, integration_settings, register_dispatcher

from ._api import BUTTONS, web_client

setting = integration_settings()

_MESSAGE_CHARS = 3900  # Slack advises 4,000 at most.
_SECTION_CHARS = 3000
_MOST_SECTIONS = 3


async def _post(config: dict[str, Any], text: str, blocks: list[dict[str, Any]] | None = None) -> None:
    """A model's text is escaped, so that it can ping nobody, and Slack fetches none of its links."""
    channel = config.get("channel_id") or config.get("client_id", "").removeprefix("slack:")
    if not channel:
        raise ValueError("dispatch_config.channel_id must name a Slack channel")
    await web_client(setting).chat_postMessage(
        channel=channel,
        thread_ts=config.get("thread_ts"),
        text=html.escape(text, quote=False),
        blocks=blocks,
        unfurl_links=False,
        unfurl_media=False,
    )


def _parts(text: str, most: int) -> Iterator[str]:
    """Cut at line ends where there are any."""
    while text.strip():
        end = len(text) if len(text) <= most else text.rfind("\n", most // 2, most) + 1 or most
        yield text[:end]
        text = text[end:]


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


class SlackDispatcher:
    async def deliver(self, task: Delivery, result: str) -> None:
        await self.post_message(task.dispatch_config or {}, result, bot_id=task.bot_id)

    async def post_message(self, dispatch_config: dict[str, Any], text: str, **options: Any) -> bool:
        for part in _parts(text if "bot_id" in options else f"Asked elsewhere: {text}", _MESSAGE_CHARS):
            await _post(dispatch_config, part)
        return True

    async def request_approval(
        self, *, dispatch_config: dict[str, Any], approval_id: str, bot_id: str, tool_name: str, **details: Any
    ) -> None:
        """Nobody can approve here what they are not shown whole."""
        title = f"{bot_id} asks to run {tool_name}."
        arguments = json.dumps(details["arguments"], ensure_ascii=False, indent=2)
        parts = list(_parts(f"{title} {details['reason']}\n{arguments}", _SECTION_CHARS))
        if len(parts) > _MOST_SECTIONS:
            await _post(dispatch_config, f"{title} It is too long to show: decide {approval_id} in watchbill.")
            return
        buttons = [
            {"type": "button", "action_id": action, "value": approval_id, "text": _plain("Approve" if yes else "Deny")}
            for action, yes in BUTTONS.items()
        ]
        sections = [{"type": "section", "text": _plain(part)} for part in parts]
        await _post(dispatch_config, title, [*sections, {"type": "actions", "elements": buttons}])


register_dispatcher("slack", SlackDispatcher())
