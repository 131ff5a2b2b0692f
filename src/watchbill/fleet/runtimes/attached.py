"""Talking to attached servers: vLLM, Ollama, llama-server, or anything else with OpenAI's routes."""

import asyncio
import re
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
from yarl import URL

from watchbill.base.errors import UsageError
from watchbill.base.http_guard import is_loopback
from watchbill.base.settings import PREFIX
from watchbill.fleet.runtimes.attachments import (
    AttachedModel,
    Attachment,
    attachments_path,
    read_attachments,
    save_attachment,
)
from watchbill.fleet.runtimes.upstream import Upstream, UpstreamError, open_session
from watchbill.fleet.settings import Settings, load_settings, server_key_setting

_LISTING_SECONDS = 5


class _Meta(msgspec.Struct):
    n_ctx: int | None = None


class _Listed(msgspec.Struct):
    """vLLM and llama-server each have their own field for the context window. Ollama has none."""

    id: str
    max_model_len: int | None = None
    meta: _Meta | None = None


class _Listing(msgspec.Struct):
    data: list[_Listed] | None


async def attach_server(name: str, url: str, config: Path | None = None) -> Attachment:
    """Check that the server answers, then add it, or replace the one of that name. A running fleet sees it at once."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
        raise UsageError(f"{name!r} cannot name a server.", "Use letters, digits, '-', '.' and '_': attach NAME URL.")
    server = Attachment(name, _base_url(name, url))
    async with open_session() as http:
        server = await _with_models(server, _upstream(server, load_settings(config)), http)
    save_attachment(server)
    return server


class AttachedServers:
    """Which attached server has which model. It follows the file, and asks the servers when a name is new."""

    def __init__(self, settings: Settings, http: aiohttp.ClientSession) -> None:
        self._settings = settings
        self._http = http
        self._path = attachments_path()
        self._stamp: tuple[int, int] | None = None
        self._servers: list[Attachment] = []
        self._upstreams: dict[str, Upstream] = {}

    async def find(self, model: str) -> Upstream | None:
        self._follow_file()
        if upstream := self._first_with(model):
            return upstream
        await self.refreshed()
        return self._first_with(model)

    async def refreshed(self) -> list[Attachment]:
        self._follow_file()
        servers = self._servers
        servers[:] = await asyncio.gather(*map(self._refreshed, servers))
        return servers

    async def _refreshed(self, server: Attachment) -> Attachment:
        with suppress(UpstreamError):
            return await _with_models(server, self._upstreams[server.name], self._http)
        return server

    def _first_with(self, model: str) -> Upstream | None:
        owners = (server.name for server in self._servers if any(known.id == model for known in server.models))
        return next((self._upstreams[name] for name in owners), None)

    def _follow_file(self) -> None:
        stamp = None
        with suppress(FileNotFoundError):
            status = self._path.stat()
            stamp = (status.st_ino, status.st_mtime_ns)
        if stamp != self._stamp:
            self._servers, self._stamp = read_attachments(), stamp
            self._upstreams |= {server.name: _upstream(server, self._settings) for server in self._servers}


def _base_url(name: str, text: str) -> str:
    """People give `host:port`, the server's root, or its `/v1`. Any other path is taken as it is."""
    text = text.strip()
    try:
        url = URL(text if "://" in text else f"http://{text}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError(f"{text!r} is not an HTTP address.", "Give one like http://localhost:11434.")
    if url.user or url.password or url.query:
        raise UsageError("The address may hold no login and no query.", _key_advice(name))
    return str(url.with_path(url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"))


def _upstream(server: Attachment, settings: Settings) -> Upstream:
    url = URL(server.base_url)
    direct = is_loopback(url.host or "") or proxy_bypass(url.host or "")
    proxy = None if direct else getproxies().get(url.scheme)
    return Upstream(f"The server {server.name}", server.base_url, settings.server_key(server.name), proxy)


async def _with_models(server: Attachment, upstream: Upstream, http: aiohttp.ClientSession) -> Attachment:
    try:
        async with asyncio.timeout(_LISTING_SECONDS), await upstream.call(http, "/models") as response:
            if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise UpstreamError(f"{upstream.label} wants a key (HTTP {response.status}).", _key_advice(server.name))
            response.raise_for_status()
            listed = msgspec.json.decode(await response.read(), type=_Listing).data or []
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise UpstreamError(
            f"{server.base_url}/models gave no list of models: {str(error) or 'it took too long'}.",
            "Give the base URL of an OpenAI-compatible server, such as http://localhost:11434/v1.",
        ) from error
    models = [AttachedModel(one.id, one.max_model_len or (one.meta.n_ctx if one.meta else None)) for one in listed]
    return msgspec.structs.replace(server, models=models)


def _key_advice(name: str) -> str:
    return f"Put its key in {PREFIX}{server_key_setting(name)}, in the environment or the config folder's .env."
