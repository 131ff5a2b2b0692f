"""The tools that read the web."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies, proxy_bypass

from anyio import run_process
from pydantic import BaseModel, Field, HttpUrl
from yarl import URL

from watchbill import __version__
from watchbill.agents.messages import ToolResult
from watchbill.agents.tools import html_text
from watchbill.agents.tools.addresses import Network, may_reach
from watchbill.agents.tools.settings import ToolSettings
from watchbill.agents.tools.tool import Tool, always, as_json
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError
from watchbill.base.text import load_json

if TYPE_CHECKING:
    from aiohttp import ClientResponse

_MOST_BYTES = 5 * 2**20
_MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_TEXT_ENDINGS = ("json", "xml", "yaml", "javascript")


class FetchUrl(BaseModel):
    """Fetch a web page, and give its text."""

    url: HttpUrl


async def _fetch_url(turn: Turn, given: FetchUrl) -> ToolResult:
    text, response = await _fetched(URL(str(given.url)), turn.settings.section(ToolSettings))
    return ToolResult(await _markdown(text, response.url) if "html" in response.content_type else text)


async def _fetched(first: URL, settings: ToolSettings) -> tuple[str, "ClientResponse"]:
    url = first
    async with _failing_clearly(url, settings):
        for _ in range(_MOST_REDIRECTS + 1):
            async with _get(url, settings.fetch_allowed_networks) as response:
                if response.status not in _REDIRECTS or "Location" not in response.headers:
                    return await _text(response), response
                url = url.join(URL(response.headers["Location"]))
    raise WatchbillError(f"{first} redirects more than {_MOST_REDIRECTS} times.")


class WebSearch(BaseModel):
    """Search the web. Gives titles, addresses and excerpts."""

    query: str = Field(min_length=1)
    num_results: int | None = Field(None, ge=1, le=50, description="5 by default")


async def _web_search(turn: Turn, given: WebSearch) -> ToolResult:
    settings = turn.settings.section(ToolSettings)
    if not settings.searxng_url:
        raise WatchbillError("Web search is not set up.", "Set SEARXNG_URL to the address of a SearXNG server.")
    url = (URL(settings.searxng_url.rstrip("/").removesuffix("/search")) / "search").with_query(
        q=given.query, format="json"
    )
    async with _failing_clearly(url, settings), _get(url, None, follow=True) as response:
        if response.status == 403:
            raise WatchbillError("SearXNG refused the search.", "Add json to search.formats in its settings.yml.")
        found = load_json(await _body(response)).get("results", [])[: given.num_results or 5]
    return ToolResult(
        as_json(results=[{key: hit.get(key, "") for key in ("title", "url", "content")} for hit in found])
    )


@asynccontextmanager
async def _get(
    url: URL, allowed: tuple[Network, ...] | None, *, follow: bool = False
) -> AsyncIterator["ClientResponse"]:
    """One request. Unless `allowed` is None, it goes only to a public address or to one of those networks.

    The check is made on the very address of each connection, so a name that resolves anew cannot slip past it.
    """
    from aiohttp import ClientSession, TCPConnector

    def check(address: str) -> None:
        if allowed is not None and not may_reach(address, allowed):
            raise WatchbillError(
                f"{url.host} is a private address, and is not fetched.",
                "The setting FETCH_ALLOWED_NETWORKS can allow it.",
            )

    def checked_socket(target: tuple[Any, ...]) -> socket.socket:
        check(target[4][0])
        return socket.socket(*target[:3])

    if url.scheme not in ("http", "https"):
        raise WatchbillError(f"{url} is not a web address.")
    proxy = None if proxy_bypass(url.host or "") else getproxies().get(url.scheme)
    if proxy and allowed is not None:  # The proxy connects, so the best that can be done is to look the name up too.
        for *_, address in await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port):
            check(str(address[0]))
    connector = TCPConnector(socket_factory=None if proxy else checked_socket)
    async with (
        ClientSession(connector=connector, headers={"User-Agent": f"watchbill/{__version__}"}) as session,
        session.get(url, proxy=proxy, allow_redirects=follow) as response,
    ):
        yield response


@asynccontextmanager
async def _failing_clearly(url: URL, settings: ToolSettings) -> AsyncIterator[None]:
    from aiohttp import ClientError

    try:
        async with asyncio.timeout(settings.fetch_timeout):
            yield
    except TimeoutError:
        raise WatchbillError(f"{url.host} did not answer within {settings.fetch_timeout:g} seconds.") from None
    except (ClientError, ValueError, LookupError) as error:
        raise WatchbillError(f"The answer of {url.host} could not be read: {error}") from error


async def _body(response: "ClientResponse") -> bytes:
    if response.status >= 400:
        raise WatchbillError(f"{response.url.host} answered {response.status} {response.reason}.")
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > _MOST_BYTES:
            raise WatchbillError(f"The page is larger than {_MOST_BYTES:,} bytes.")
    return bytes(body)


async def _text(response: "ClientResponse") -> str:
    body, kind = await _body(response), response.content_type
    if "Content-Type" in response.headers and not (kind.startswith("text/") or kind.endswith(_TEXT_ENDINGS)):
        raise WatchbillError(f"The page is {kind}, which is not text.")
    return body.decode(response.charset or "utf-8", errors="replace")


async def _markdown(html: str, url: URL) -> str:
    program = [sys.executable, "-P", html_text.__file__, str(url)]
    done = await run_process(program, input=html.encode(errors="replace") or b" ", check=False)
    if done.returncode:
        raise WatchbillError("The page is too intricate to be turned into text.")
    return done.stdout.decode()


TOOLS = [
    Tool.typed("fetch_url", FetchUrl, _fetch_url, parallel=always),
    Tool.typed("web_search", WebSearch, _web_search, parallel=always),
]
