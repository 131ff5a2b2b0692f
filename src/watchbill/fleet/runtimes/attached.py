"""Talking to attached servers: vLLM, Ollama, llama-server, or anything else with OpenAI's routes."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from watchbill.base.errors import UsageError, WatchbillError
from watchbill.base.settings import PREFIX
from watchbill.fleet.errors import ApiError, FleetError, SilenceError, UpstreamError
from watchbill.fleet.placement.picture import Offer
from watchbill.fleet.registry.catalogue import runtimes
from watchbill.fleet.runtimes import ollama
from watchbill.fleet.runtimes.attachments import AttachedModel, Attachment, read_attachments, save_attachment
from watchbill.fleet.runtimes.call import Call
from watchbill.fleet.runtimes.upstream import Answer, Connections, Upstream
from watchbill.fleet.settings import Settings, load_settings, server_key_setting

_LISTING_SECONDS = 5
_PREPARERS: dict[str, Callable[[Upstream, str, Call], Awaitable[Call]]] = {"ollama": ollama.prepare}
"""By runtime, for those whose requests need checking or changing first."""


class _Version(msgspec.Struct):
    version: str


class _Meta(msgspec.Struct):
    n_ctx: int | None = None


class _Listed(msgspec.Struct):
    """vLLM and llama-server each have their own field for the context window. Ollama has none."""

    id: str
    max_model_len: int | None = None
    meta: _Meta | None = None
    owned_by: str | None = None

    def model(self) -> AttachedModel:
        return AttachedModel(self.id, self.max_model_len or (self.meta.n_ctx if self.meta else None))


class _Listing(msgspec.Struct):
    data: list[_Listed] | None


async def attach_server(name: str, url: str, config: Path | None = None) -> Attachment:
    """Check that the server answers, then add it, or replace the one of that name. A running fleet sees it at once."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
        raise UsageError(f"{name!r} cannot name a server.", "Use letters, digits, '-', '.' and '_': attach NAME URL.")
    server = Attachment(name, _base_url(name, url))
    async with Connections() as http:
        upstream = _upstream(server, load_settings(config), http)
        listed = await _listing(server, upstream)
        runtime = await _runtime(listed, upstream)
    server = Attachment(name, server.base_url, runtime, [one.model() for one in listed])
    save_attachment(server)
    return server


class AttachedServers:
    """Follows the file, and keeps what each server last said of its models."""

    def __init__(self, settings: Settings, http: Connections) -> None:
        self.silent: set[str] = set()
        """Those that took a request for their models, and gave no answer. They are tried last."""
        self._settings = settings
        self._http = http
        self._stored: list[Attachment] = []
        self._servers: dict[str, Attachment] = {}
        self._upstreams: dict[str, Upstream] = {}

    def known(self) -> list[Attachment]:
        if (stored := read_attachments()) != self._stored:
            self._stored, self._servers = stored, {server.name: server for server in stored}
            self.silent.clear()
            self._upstreams |= {server.name: _upstream(server, self._settings, self._http) for server in stored}
        return list(self._servers.values())

    async def refresh(self, *, patient: bool = False) -> dict[str, WatchbillError | None]:
        """Ask the servers for their models: the silent too, if it is patient. Gives, by name, what went wrong."""
        servers = [server for server in self.known() if patient or server.name not in self.silent]
        failures = await asyncio.gather(*(self._refresh(server, self._servers) for server in servers))
        return {server.name: failure for server, failure in zip(servers, failures, strict=True)}

    @asynccontextmanager
    async def open(self, offer: Offer, call: Call) -> AsyncIterator[Answer]:
        upstream = self._upstreams[offer.server or ""]
        if prepare := _PREPARERS.get(offer.runtime):
            call = await prepare(upstream, offer.model, call)
        async with upstream.call(call.path, call.body_for(offer)) as answer:
            yield answer

    async def _refresh(self, server: Attachment, servers: dict[str, Attachment]) -> WatchbillError | None:
        failure = None
        try:
            listed = await _listing(server, self._upstreams[server.name])
            servers[server.name] = msgspec.structs.replace(server, models=[one.model() for one in listed])
        except WatchbillError as error:
            failure = error
        (self.silent.add if isinstance(failure, SilenceError) else self.silent.discard)(server.name)
        return failure


def _base_url(name: str, text: str) -> str:
    """People give `host:port`, the server's root, or its `/v1`. Any other path is taken as it is."""
    from yarl import URL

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


def _upstream(server: Attachment, settings: Settings, http: Connections) -> Upstream:
    from urllib.request import getproxies, proxy_bypass

    url = urlsplit(server.base_url)
    direct = server.is_on_this_machine or proxy_bypass(url.hostname or "")
    proxy, key = None if direct else getproxies().get(url.scheme), settings.server_key(server.name)
    label = f"The server {server.name}"
    return Upstream(http, label, server.base_url, key, proxy, silence_seconds=settings.silence_seconds)


async def _listing(server: Attachment, upstream: Upstream) -> list[_Listed]:
    try:
        return (await upstream.ask("/models", _Listing, seconds=_LISTING_SECONDS)).data or []
    except ApiError as error:
        if error.http_status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            cause = f"{upstream.label} wants a key (HTTP {error.http_status})."
            raise UpstreamError(cause, _key_advice(server.name)) from error
        raise UpstreamError(
            f"{server.base_url}/models gave no list of models (HTTP {error.http_status}).",
            "Give the base URL of an OpenAI-compatible server, such as http://localhost:11434/v1.",
        ) from error


async def _runtime(listed: list[_Listed], upstream: Upstream) -> str:
    """By the signs that the registry's files give."""
    for runtime in runtimes():
        if any(model.owned_by in runtime.owned_by for model in listed):
            return runtime.id
    for runtime in runtimes():
        with suppress(FleetError):
            if runtime.version_path:
                await upstream.root().ask(runtime.version_path, _Version, seconds=_LISTING_SECONDS)
                return runtime.id
    return "other"


def _key_advice(name: str) -> str:
    return f"Put its key in {PREFIX}{server_key_setting(name)}, in the environment or the config folder's .env."
