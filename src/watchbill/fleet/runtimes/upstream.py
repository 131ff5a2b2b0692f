"""A server that the fleet calls: an engine, an attached server, another node, or the fleet itself."""

import asyncio
import os
import re
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
import msgspec

from watchbill.base.text import load_json, shorten
from watchbill.fleet.errors import ApiError, PromptTooLongError, UpstreamError

T = TypeVar("T")

VIA = "1.1 watchbill"
"""Marks a fleet's own requests. A fleet passes none of them on, so attached fleets cannot form a loop."""

_CODES = {"exceed_context_size_error": PromptTooLongError.code}
_TOO_LONG_TO_EMBED = re.compile(r"input \(\d+ tokens\) is too large")
_MALFORMED = re.compile("Failed to parse (?:messages|tools|tool call arguments)")
"""llama.cpp reports both as faults of its own, which clients would retry."""


@dataclass(frozen=True)
class Upstream:
    label: str
    base_url: str
    key: str | None = None
    proxy: str | None = None
    tls: ssl.SSLContext | aiohttp.Fingerprint | None = None

    async def call(
        self, http: aiohttp.ClientSession, path: str, body: bytes | None = None, extra: Mapping[str, str] | None = None
    ) -> aiohttp.ClientResponse:
        headers = {"Content-Type": "application/json", **(extra or {})}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        try:
            return await http.request(
                "GET" if body is None else "POST",
                self.base_url + path,
                data=body,
                headers=headers,
                proxy=self.proxy,
                ssl=self.tls or True,
                allow_redirects=False,
            )
        except (aiohttp.ServerFingerprintMismatch, aiohttp.ClientConnectorCertificateError) as error:
            raise UpstreamError(f"{self.label} has another key than expected at {self.base_url}.") from error
        except aiohttp.ClientConnectorError as error:
            raise self._silent(_reason(error.os_error)) from error
        except aiohttp.ClientError as error:
            raise self._silent(str(error)) from error

    async def ask(
        self, http: aiohttp.ClientSession, path: str, kind: type[T], body: object = None, *, seconds: float | None
    ) -> T:
        """Send a record, and get one."""
        data = None if body is None else msgspec.json.encode(body)
        try:
            async with asyncio.timeout(seconds), await self.call(http, path, data) as response:
                await raise_refusal(response)
                return msgspec.json.decode(await response.read(), type=kind)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._silent(str(error) or f"nothing came in {seconds} s") from error
        except ValueError as error:
            raise UpstreamError(f"{self.label} gave an unknown answer at {self.base_url}{path}: {error}.") from error

    def _silent(self, reason: str) -> UpstreamError:
        cause = f"{self.label} does not answer at {self.base_url}: {reason}."
        return UpstreamError(cause, "Check that it runs at that address.")


def _reason(error: OSError) -> str:
    """The event loop's own text repeats the address, and leaves out the cause."""
    is_systems = error.errno and not isinstance(error, ssl.SSLError | socket.gaierror)
    return os.strerror(error.errno or 0) if is_systems else str(error) or type(error).__name__


def open_session(*, via: bool = True) -> aiohttp.ClientSession:
    """A model may think for any time. Idle connections go before the 5 s at which llama.cpp and vLLM drop them."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
        timeout=aiohttp.ClientTimeout(sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"Via": VIA} if via else None,
    )


async def raise_refusal(response: aiohttp.ClientResponse) -> None:
    if not response.ok:
        error = upstream_error(response.status, await response.read())
        error.retry_after = response.headers.get("Retry-After")
        raise error
    if response.status != HTTPStatus.OK:
        target = f", and points to {shorten(place, 200)}" if (place := response.headers.get("Location")) else ""
        raise UpstreamError(f"{response.url} gives HTTP {response.status} and no answer{target}.")


def upstream_error(status: int, body: bytes) -> ApiError:
    """Servers differ: llama.cpp's code is a number, older vLLM has no `error` key, and a proxy answers in HTML."""
    fields = _error_fields(body)
    message = str(fields.get("message") or shorten(body.decode(errors="replace"), 500) or f"HTTP {status}")
    if too_long := _TOO_LONG_TO_EMBED.match(message):
        return ApiError(HTTPStatus.BAD_REQUEST, f"The {too_long[0]}. Split it.", PromptTooLongError.code)
    if _MALFORMED.match(message):
        status = HTTPStatus.BAD_REQUEST
    code, param = fields.get("code"), fields.get("param")
    code = code if isinstance(code, str) else _CODES.get(str(fields.get("type")))
    return ApiError(status, message, code, param if isinstance(param, str) else None)


def _error_fields(body: bytes) -> dict[str, Any]:
    try:
        value = load_json(body)
    except ValueError:
        return {}
    if isinstance(value, dict):
        value = value.get("error", value)
    return value if isinstance(value, dict) else {"message": value}
