"""Signed webhooks, in both directions."""

import asyncio
import hmac
from urllib.parse import urlsplit

import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.base.http_guard import is_key

SIGNATURE_HEADER = "X-Spindrel-Signature"

_TIMEOUT_SECONDS = 10
_SECONDS_BEFORE_TRY = (0, 0.5, 2, 6)


def signature(secret: str, body: bytes) -> str:
    return f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"


def is_signed(secret: str, body: bytes, offered: str) -> bool:
    return bool(secret) and is_key(offered.strip().lower(), signature(secret, body))


async def post_signed(url: str, event: str, payload: object, secret: str) -> None:
    """POST JSON, signed if there is a secret. Errors name only the host, since many webhooks' paths are credentials."""
    import aiohttp

    if not url.lower().startswith(("http://", "https://")):
        raise WatchbillError("A webhook's address must begin with http:// or https://.")
    body = msgspec.json.encode(payload)
    headers = {"Content-Type": "application/json", "X-Spindrel-Event": event}
    if secret:
        headers[SIGNATURE_HEADER] = signature(secret, body)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS), trust_env=True) as session:
        for seconds in _SECONDS_BEFORE_TRY:
            await asyncio.sleep(seconds)
            try:
                async with session.post(url, data=body, headers=headers, allow_redirects=False) as response:
                    status = response.status
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = f"cannot be reached ({type(error).__name__})"
                continue
            if status < 300:
                return
            problem = f"answered {status}"
            if status < 500 and status != 429:
                break
    raise WatchbillError(f"{urlsplit(url).hostname} {problem}.")
