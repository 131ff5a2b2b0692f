"""Asking this machine's fleet, from another process."""

import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import aiohttp
import msgspec

from watchbill.base.errors import NotFoundError
from watchbill.base.text import storable
from watchbill.fleet.contract import Estimate, Health
from watchbill.fleet.errors import BrokenAnswerError, UnknownModelError
from watchbill.fleet.gateway.events import Events
from watchbill.fleet.local import local_fleet
from watchbill.fleet.models.starters import starters
from watchbill.fleet.placement.picture import Picture
from watchbill.fleet.running import Endpoint, running_endpoint
from watchbill.fleet.runtimes.call import NODE_HEADER, PATHS, RUN_ID_HEADER
from watchbill.fleet.runtimes.upstream import Upstream, open_session, raise_refusal
from watchbill.fleet.settings import load_settings

_HEALTH_SECONDS = 1
_REPORT_SECONDS = 15


class TextRun(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    prompt: str
    model: str | None = None
    """By default the best starter in the fleet, or else its first text model. Nothing is pulled."""
    max_tokens: Annotated[int, msgspec.Meta(gt=0)] = 1024
    temperature: Annotated[float, msgspec.Meta(ge=0, le=2)] = 0
    node: str | None = None
    run_id: Annotated[str, msgspec.Meta(pattern=r"^[!-~]+\Z")] = msgspec.field(default_factory=lambda: uuid.uuid4().hex)


class TextResult(msgspec.Struct, frozen=True):
    text: str
    finish_reason: str | None
    model: str
    key_id: str
    """Of the node that ran it."""
    run_id: str
    tokens_in: int | None
    tokens_out: int | None


async def fleet_health() -> Health:
    """Of the fleet that runs. It starts none, and raises within a second if there is none or it hangs."""
    if not (endpoint := running_endpoint()):
        raise NotFoundError("No fleet runs on this machine.", "Start one with `watchbill fleet serve`.")
    async with open_session(via=False) as http:
        root = Upstream("The fleet", endpoint.base_url.removesuffix("/v1"))
        return await root.ask(http, "/healthz", Health, seconds=_HEALTH_SECONDS)


async def fleet_picture(config: Path | None = None) -> Picture:
    """From the fleet that runs. With none, this process asks the other nodes itself."""
    if endpoint := running_endpoint():
        async with _connected(endpoint) as (upstream, http):
            return await upstream.ask(http, "/picture", Picture, seconds=_REPORT_SECONDS)
    from watchbill.fleet.fleet import open_fleet

    async with open_fleet(load_settings(config)) as fleet:
        await fleet.refresh()
        return fleet.picture(serving=False)


async def estimate_text(run: TextRun) -> Estimate:
    """The time and cost of a run, with no model loaded or asked."""
    async with _connected(None) as (upstream, http):
        request = await _request(run, upstream, http)
        request["x_watchbill"]["dry_run"] = True
        answer = await upstream.ask(http, PATHS["text"], dict, request, seconds=_REPORT_SECONDS)
    return msgspec.convert(answer["x_watchbill"]["estimate"], Estimate)


async def run_text(
    run: TextRun, on_text: Callable[[str], None] = lambda text: None, endpoint: Endpoint | None = None
) -> TextResult:
    """Answer one prompt wherever it is placed, starting the local fleet if none runs."""
    events, text, finish_reason = Events(wants_usage=False), "", None
    async with _connected(endpoint) as (upstream, http):
        request = await _request(run, upstream, http)
        body = msgspec.json.encode(request | {"stream": True, "stream_options": {"include_usage": True}})
        async with await upstream.call(http, PATHS["text"], body, {RUN_ID_HEADER: run.run_id}) as response:
            await raise_refusal(response)
            async for choice in _choices(response, events):
                on_text(piece := (choice.get("delta") or {}).get("content") or "")
                text, finish_reason = text + piece, choice.get("finish_reason") or finish_reason
    usage = events.report.usage
    counts = (usage.prompt_tokens, usage.completion_tokens) if usage else (None, None)
    return TextResult(text, finish_reason, request["model"], response.headers[NODE_HEADER], run.run_id, *counts)


async def _choices(response: aiohttp.ClientResponse, events: Events) -> AsyncIterator[dict[str, Any]]:
    with suppress(aiohttp.ClientError):
        async for chunk in response.content.iter_any():
            for line in events.feed(chunk).splitlines():
                if line.startswith(b"data:"):
                    for choice in msgspec.json.decode(line.removeprefix(b"data:")).get("choices") or []:
                        yield choice
    if events.error or not events.complete:
        raise events.error or BrokenAnswerError("The fleet broke off before its answer was complete.", "Try again.")


@asynccontextmanager
async def _connected(endpoint: Endpoint | None) -> AsyncIterator[tuple[Upstream, aiohttp.ClientSession]]:
    async with nullcontext(endpoint) if endpoint else local_fleet() as found, open_session(via=False) as http:
        yield Upstream("The fleet", found.base_url, found.key), http


async def _request(run: TextRun, upstream: Upstream, http: aiohttp.ClientSession) -> dict[str, Any]:
    return {
        "model": run.model or _default_model(await upstream.ask(http, "/picture", Picture, seconds=_REPORT_SECONDS)),
        "messages": [{"role": "user", "content": storable(run.prompt)}],
        "max_tokens": run.max_tokens,
        "temperature": run.temperature,
        "x_watchbill": {"node": run.node},
    }


def _default_model(picture: Picture) -> str:
    offers = [offer for node in picture.nodes if node.answers for offer in node.offers if offer.kind != "embedding"]
    if not offers:
        raise UnknownModelError("No node that answers has a text model.", "See `watchbill fleet recommend`.")
    best = (offer for variant in starters() for offer in offers if offer.answers_to(variant.id))
    return next(best, offers[0]).model
