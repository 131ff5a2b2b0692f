"""Results, replies and questions out."""

from typing import Any

from watchbill.agents.integrations import Delivery, integration_settings, post_signed, register_dispatcher

setting = integration_settings()


async def _post(config: dict[str, Any], event: str, payload: dict[str, Any]) -> None:
    if url := config.get("url") or setting("WEBHOOK_REPLY_URL"):
        origin = {key: config[key] for key in ("client_id", "in_reply_to") if key in config}
        await post_signed(str(url), event, payload | origin, setting("WEBHOOK_SECRET"))
    elif "client_id" not in config:  # Someone who only sends messages need not take replies.
        raise ValueError("set dispatch_config.url, or the setting WEBHOOK_REPLY_URL")


class WebhookDispatcher:
    async def deliver(self, task: Delivery, result: str) -> None:
        await _post(task.dispatch_config or {}, "result", {"task_id": task.id, "result": result})

    async def post_message(self, dispatch_config: dict[str, Any], text: str, **options: Any) -> bool:
        await _post(dispatch_config, "message", {"text": text, "bot_id": options.get("bot_id")})
        return True

    async def request_approval(self, *, dispatch_config: dict[str, Any], **question: Any) -> None:
        await _post(dispatch_config, "approval_request", question)


register_dispatcher("webhook", WebhookDispatcher())
