"""Ollama drops the start of a prompt that is too long, and answers as if nothing had happened. So we look first."""

from dataclasses import replace

import aiohttp
import msgspec

from watchbill.fleet.errors import FleetError, PromptTooLongError
from watchbill.fleet.runtimes.call import Call
from watchbill.fleet.runtimes.upstream import Upstream

RUNTIME = "ollama"

_SECONDS = 5


class _Version(msgspec.Struct):
    version: str


class _Loaded(msgspec.Struct):
    name: str
    context_length: int = 4096


class _Processes(msgspec.Struct):
    models: list[_Loaded]


async def is_ollama(upstream: Upstream, http: aiohttp.ClientSession) -> bool:
    try:
        await _native(upstream).ask(http, "/version", _Version, seconds=_SECONDS)
    except FleetError:
        return False
    return True


async def require_room(upstream: Upstream, http: aiohttp.ClientSession, model: str, call: Call) -> None:
    native = _native(upstream)
    if not (window := await _window(native, http, model)):
        await native.ask(http, "/generate", dict, {"model": model, "stream": False}, seconds=None)  # Loads it.
        window = await _window(native, http, model)
    if window and (tokens := call.estimated_tokens()) > window:
        raise PromptTooLongError(
            f"The request (about {tokens:,} tokens) exceeds the context size ({window} tokens), and would be cut.",
            "Shorten it, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH.",
        )


async def _window(native: Upstream, http: aiohttp.ClientSession, model: str) -> int | None:
    """Ollama tells it only while the model is loaded."""
    loaded = await native.ask(http, "/ps", _Processes, seconds=_SECONDS)
    return next((one.context_length for one in loaded.models if one.name == model), None)


def _native(upstream: Upstream) -> Upstream:
    return replace(upstream, base_url=upstream.base_url.removesuffix("/v1") + "/api")
