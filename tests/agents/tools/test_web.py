"""Every request here goes to a loopback server that the test starts. Other addresses are only classified."""

import asyncio
import os
from contextlib import AsyncExitStack

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from watchbill.agents.tools.addresses import may_reach

pytestmark = pytest.mark.anyio

PAGE = "<html><head><style>p{}</style></head><body><h1>Marées</h1><script>x()</script><p>See <a href=/t>this</a>."


class Site:
    def __init__(self):
        self.asked = []

    async def __call__(self, request):
        self.asked.append(request.raw_path)
        match request.path:
            case "/page":
                return web.Response(text=PAGE, content_type="text/html", charset="latin-1")
            case "/go":
                return web.Response(status=302, headers={"Location": request.query.get("to", "/go")})
            case "/huge":
                response = web.Response(text="x" * 6_000_000)
                response.enable_compression()
                return response
            case "/bomb":
                return web.Response(text="<blockquote>" * 60 + "x<br>" * 900_000, content_type="text/html")
            case "/picture":
                return web.Response(body=b"\x89PNG", content_type="image/png")
            case "/hang":
                await asyncio.sleep(600)
            case "/search":
                return web.json_response({"results": [{"title": request.query["q"], "url": f"u{n}"} for n in range(9)]})
        return web.Response(status=404)


@pytest.fixture
async def sites(monkeypatch):
    """One on an address that the settings allow, and one on an address that they do not."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with AsyncExitStack() as stack:
        allowed, private = Site(), Site()
        for site, host in ((allowed, "127.0.0.2"), (private, "127.0.0.1")):
            server = await stack.enter_async_context(RawTestServer(site, host=host))
            site.port, site.url = server.port, str(server.make_url(""))
        monkeypatch.setenv("WATCHBILL_FETCH_ALLOWED_NETWORKS", "127.0.0.2")
        monkeypatch.setenv("WATCHBILL_FETCH_TIMEOUT", "1.5")
        monkeypatch.setenv("WATCHBILL_SEARXNG_URL", f"{private.url}/")
        yield allowed, private


async def test_a_page_is_given_as_text_and_failures_say_why(sites, grant, use):
    url = sites[0].url
    grant("fetch_url")
    assert await use("fetch_url", url=f"{url}/go?to=/page") == f"# Marées\n\nSee [this]({url}/t).\n"
    for path, cause in [
        ("/absent", "answered 404"),
        ("/go", "redirects more than"),
        ("/go?to=file:///page", "not a web address"),
        ("/huge", "larger than"),
        ("/picture", "not text"),
        ("/hang", "did not answer"),
    ]:
        assert cause in (await use("fetch_url", url=url + path))["error"]
    assert "scheme" in (await use("fetch_url", url="file:///page"))["error"]


async def test_a_private_address_is_refused_however_it_is_reached(sites, grant, use):
    allowed, private = sites
    grant("fetch_url")
    urls = [
        f"http://{host}:{private.port}/page" for host in ("127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]")
    ]
    for url in [*urls, f"{allowed.url}/go?to={private.url}/page"]:
        assert "private address" in (await use("fetch_url", url=url))["error"]
    assert private.asked == []


async def test_a_proxy_is_used_but_not_for_a_private_address(sites, grant, use, monkeypatch):
    allowed, proxy = sites
    grant("fetch_url")
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert "private address" in (await use("fetch_url", url=f"http://localhost:{proxy.port}/page"))["error"]
    assert "Marées" in await use("fetch_url", url=f"{allowed.url}/page")
    assert (len(proxy.asked), allowed.asked) == (1, [])


async def test_search_asks_searxng_wherever_it_is(sites, grant, use):
    grant("web_search")
    found = await use("web_search", query="tides & más", num_results=2)
    assert found == {"results": [{"title": "tides & más", "url": url, "content": ""} for url in ("u0", "u1")]}


@pytest.mark.parametrize(
    ("addresses", "public"),
    [
        ("127.8.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 240.0.0.1", False),
        ("::1 :: fd00::1 fe80::1%eth0 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::", False),
        ("8.8.8.8 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808", True),
    ],
)
def test_addresses_are_classified_without_connecting(addresses, public):
    assert [address for address in addresses.split() if may_reach(address) != public] == []


async def test_a_page_that_takes_gigabytes_to_convert_harms_only_its_call(sites, grant, use):
    grant("fetch_url")
    assert "too intricate" in (await use("fetch_url", url=f"{sites[0].url}/bomb"))["error"]
