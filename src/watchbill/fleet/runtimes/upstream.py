"""An OpenAI-compatible server that the gateway calls."""

from dataclasses import dataclass

import aiohttp

from watchbill.base.errors import WatchbillError

VIA = "1.1 watchbill"
"""Marks a fleet's own requests. A fleet passes none of them on, so attached fleets cannot form a loop."""


class UpstreamError(WatchbillError):
    """The server behind the gateway cannot be started or reached, or broke off."""

    http_status = 502


@dataclass(frozen=True)
class Upstream:
    label: str
    base_url: str
    key: str | None
    proxy: str | None = None

    async def call(self, http: aiohttp.ClientSession, path: str, body: bytes | None = None) -> aiohttp.ClientResponse:
        headers = {"Content-Type": "application/json", "Via": VIA}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        method = "GET" if body is None else "POST"
        try:
            return await http.request(
                method, self.base_url + path, data=body, headers=headers, proxy=self.proxy, allow_redirects=False
            )
        except aiohttp.ClientError as error:
            raise UpstreamError(
                f"{self.label} does not answer at {self.base_url}: {error}.", "Check that it runs at that address."
            ) from error


def open_session() -> aiohttp.ClientSession:
    """A model may think for any time. Idle connections go before the 5 s at which llama.cpp and vLLM drop them."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
        timeout=aiohttp.ClientTimeout(sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),
    )
