"""Signed webhooks, in both directions."""

import asyncio
import hmac
from urllib.parse import urlsplit

import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.base.http_guard import is_key

SIGNATURE_HEADER = "X-Spindrel-Signature"

_TIMEOUT_SECONDS = 10
_PAUSES = (0.5, 2, 6)
_LONGEST_PAUSE = 60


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
        for pause in (*_PAUSES, None):
            try:
                async with session.post(url, data=body, headers=headers, allow_redirects=False) as response:
                    if response.status < 300:
                        return
            except (aiohttp.ClientError, TimeoutError) as error:
                problem, asked = f"cannot be reached ({type(error).__name__})", ""
            else:
                problem, asked = f"answered {response.status}", response.headers.get("Retry-After", "")
                if response.status < 500 and response.status not in (408, 429):
                    break
            if pause:
                await asyncio.sleep(min(float(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)
    raise WatchbillError(f"{urlsplit(url).hostname} {problem}.")
