"""A server that the fleet calls: an engine, an attached server, another node, or the fleet itself.

Only this module knows the HTTP client. It is imported on the first call, since it takes as long as the rest of a
command, and a node with no peers and no attached servers calls nobody.
"""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import TYPE_CHECKING, Self, TypeVar

import msgspec

from watchbill.base.text import shorten
from watchbill.fleet.errors import BrokenAnswerError, SilenceError, UpstreamError
from watchbill.fleet.runtimes.refusals import upstream_error

if TYPE_CHECKING:
    import aiohttp

T = TypeVar("T")

VIA = "1.1 watchbill"
"""Marks a fleet's own requests. A fleet passes none of them on, so attached fleets cannot form a loop."""

MOST_ANSWER_BYTES = 256 * 2**20


class Connections:
    """A pool, which is closed at the end of its `async with` block."""

    def __init__(self, *, via: bool = True) -> None:
        self._headers = {"Via": VIA} if via else {}
        self._session: aiohttp.ClientSession | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._session:
            await self._session.close()

    def session(self) -> "aiohttp.ClientSession":
        """Idle connections go before the 5 s at which llama.cpp and vLLM drop them."""
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=self._headers,
        )
        return self._session


@dataclass(frozen=True)
class Upstream:
    http: Connections
    label: str
    base_url: str
    key: str | None = None
    proxy: str | None = None
    tls: ssl.SSLContext | bytes | None = None
    """Or the SHA-256 of the one certificate to accept."""
    silence_seconds: float | None = None
    """How long it may send nothing. Engines and nodes need no limit, since they are watched."""

    @asynccontextmanager
    async def call(
        self, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator["Answer"]:
        """Any status but 200 is raised. Leaving the block early hangs up, which is what makes a model stop."""
        async with await self._request(path, body, headers or {}) as response:
            answer = Answer(self, response)
            if not response.ok:
                raise upstream_error(response.status, await answer.read(), response.headers.get("Retry-After", ""))
            if response.status != HTTPStatus.OK:
                target = f", and points to {shorten(to, 200)}" if (to := response.headers.get("Location")) else ""
                raise UpstreamError(f"{response.url} gives HTTP {response.status} and no answer{target}.")
            yield answer

    async def ask(self, path: str, kind: type[T], body: object = None, *, seconds: float | None) -> T:
        """Send a record, and get one."""
        data = None if body is None else msgspec.json.encode(body)
        self.http.session()  # Loading the client is no part of the server's time.
        try:
            async with asyncio.timeout(seconds), self.call(path, data) as answer:
                return msgspec.json.decode(await answer.read(), type=kind)
        except TimeoutError:
            raise self._absent(f"nothing came in {seconds:g} s", SilenceError) from None
        except (ValueError, RecursionError) as error:
            raise UpstreamError(f"{self.label} gave an unknown answer at {self.base_url}{path}: {error}.") from error

    def root(self) -> "Upstream":
        """The same server, for the paths that are not OpenAI's."""
        return replace(self, base_url=self.base_url.removesuffix("/v1"))

    async def _request(self, path: str, body: bytes | None, headers: Mapping[str, str]) -> "aiohttp.ClientResponse":
        import aiohttp

        login = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        try:
            async with asyncio.timeout(self.silence_seconds):
                return await self.http.session().request(
                    "GET" if body is None else "POST",
                    self.base_url + path,
                    data=body,
                    headers={"Content-Type": "application/json", **headers, **login},
                    proxy=self.proxy,
                    ssl=aiohttp.Fingerprint(self.tls) if isinstance(self.tls, bytes) else self.tls or True,
                    allow_redirects=False,
                )
        except (aiohttp.ServerFingerprintMismatch, aiohttp.ClientConnectorCertificateError) as error:
            raise UpstreamError(f"{self.label} has another key than expected at {self.base_url}.") from error
        except aiohttp.ClientConnectorError as error:
            raise self._absent(_reason(error.os_error)) from error
        except aiohttp.ClientError as error:
            raise self._absent(str(error)) from error
        except TimeoutError:
            raise self._absent(f"nothing came in {self.silence_seconds:g} s", SilenceError) from None

    def _absent(self, reason: str, kind: type[UpstreamError] = UpstreamError) -> UpstreamError:
        cause = f"{self.label} does not answer at {self.base_url}: {reason}."
        return kind(cause, "Check that it runs at that address.")


class Answer:
    def __init__(self, upstream: Upstream, response: "aiohttp.ClientResponse") -> None:
        self.headers = response.headers
        self.is_json = response.content_type == "application/json"
        self._upstream = upstream
        self._content = response.content

    async def piece(self) -> bytes:
        """What has come since the last, or nothing at the end."""
        import aiohttp

        label, seconds = self._upstream.label, self._upstream.silence_seconds
        if self._content.total_bytes > MOST_ANSWER_BYTES:
            raise BrokenAnswerError(f"{label} sent more than {MOST_ANSWER_BYTES:,} bytes.")
        try:
            async with asyncio.timeout(seconds):
                return await self._content.readany()
        except aiohttp.ClientError as error:
            raise BrokenAnswerError.broke_off(label) from error
        except TimeoutError:
            raise BrokenAnswerError(f"{label} sent nothing more for {seconds:g} s.", "Try again.") from None

    async def read(self) -> bytes:
        pieces = []
        while piece := await self.piece():
            pieces.append(piece)
        return b"".join(pieces)


def _reason(error: OSError) -> str:
    """The event loop's own text repeats the address, and leaves out the cause."""
    is_systems = error.errno and not isinstance(error, ssl.SSLError | socket.gaierror)
    return os.strerror(error.errno or 0) if is_systems else str(error) or type(error).__name__
