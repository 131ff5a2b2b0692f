"""What the listener and the dispatcher share."""

from collections.abc import Callable

from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler, AsyncServerErrorRetryHandler
from slack_sdk.web.async_client import AsyncWebClient

BUTTONS = {"watchbill_approve": True, "watchbill_deny": False}


def web_client(setting: Callable[[str], str]) -> AsyncWebClient:
    if not (token := setting("SLACK_BOT_TOKEN")):
        raise ValueError("the setting SLACK_BOT_TOKEN is not set")
    client = AsyncWebClient(token, base_url=setting("SLACK_API_URL"))
    client.retry_handlers += [AsyncRateLimitErrorRetryHandler(3), AsyncServerErrorRetryHandler(3)]
    return client
