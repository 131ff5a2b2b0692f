"""Events out."""

from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial

from watchbill.agents.integrations import EVENTS, HookContext, integration_settings, post_signed, register_hook

setting = integration_settings()


async def _post(event: str, context: HookContext) -> None:
    fields = asdict(context)
    payload = {"event": event, "timestamp": datetime.now(UTC), "data": fields.pop("extra"), "context": fields}
    await post_signed(setting("WEBHOOK_EVENT_URL"), event, payload, setting("WEBHOOK_SECRET"))


if setting("WEBHOOK_EVENT_URL"):
    for name in setting("WEBHOOK_EVENTS").lower().replace(",", " ").split() or EVENTS:
        register_hook(name, partial(_post, name))
