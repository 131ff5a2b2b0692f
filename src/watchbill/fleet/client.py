"""Asking this machine's fleet, from another process."""

import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import msgspec

from watchbill.base.errors import NotFoundError
from watchbill.base.text import load_json, storable
from watchbill.fleet.contract import Estimate, Health
from watchbill.fleet.errors import BrokenAnswerError, UnknownModelError
from watchbill.fleet.gateway.answers import streamed
from watchbill.fleet.gateway.events import Events
from watchbill.fleet.local import local_fleet
from watchbill.fleet.models.starters import starters
from watchbill.fleet.placement.picture import Picture
from watchbill.fleet.running import Endpoint, running_endpoint
from watchbill.fleet.runtimes.call import NODE_HEADER, PATHS, RUN_ID_HEADER, RunId
from watchbill.fleet.runtimes.upstream import Connections, Upstream
from watchbill.fleet.settings import load_settings

_HEALTH_SECONDS = 1
_REPORT_SECONDS = 15


class TextRun(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    prompt: str
    model: str | None = None
    """By default the best starter in the fleet, or else its first text model. Nothing is pulled."""
    max_tokens: Annotated[int, msgspec.Meta(gt=0, lt=2**31)] = 1024
    temperature: Annotated[float, msgspec.Meta(ge=0, le=2)] = 0
    node: str | None = None
    run_id: RunId = msgspec.field(default_factory=lambda: uuid.uuid4().hex)


class TextResult(msgspec.Struct, frozen=True):
    text: str
    finish_reason: str | None
    model: str
    key_id: str
    """Of the node that ran it."""
    run_id: str
    tokens_in: int | None
    tokens_out: int | None


class _Delta(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Event(msgspec.Struct):
    choices: list[_Choice] | None = None


async def fleet_health() -> Health:
    """Of the fleet that runs. It starts none, and raises within a second if there is none or it hangs."""
    if not (endpoint := running_endpoint()):
        raise NotFoundError("No fleet runs on this machine.", "Start one with `watchbill fleet serve`.")
    async with _connected(endpoint) as upstream:
        return await upstream.root().ask("/healthz", Health, seconds=_HEALTH_SECONDS)


async def fleet_picture(config: Path | None = None) -> Picture:
    """From the fleet that runs. With none, this process asks the other nodes itself."""
    if endpoint := running_endpoint():
        async with _connected(endpoint) as upstream:
            return await _picture(upstream)
    from watchbill.fleet.fleet import open_fleet

    async with open_fleet(load_settings(config)) as fleet:
        await fleet.refresh()
        return fleet.picture(serving=False)


async def estimate_text(run: TextRun) -> Estimate:
    """The time and cost of a run, with no model loaded or asked."""
    async with _connected(None) as upstream:
        request = await _request(run, upstream)
        request["x_watchbill"]["dry_run"] = True
        answer = await upstream.ask(PATHS["text"], dict, request, seconds=_REPORT_SECONDS)
    return msgspec.convert(answer["x_watchbill"]["estimate"], Estimate)


async def run_text(
    run: TextRun, on_text: Callable[[str], None] = lambda text: None, endpoint: Endpoint | None = None
) -> TextResult:
    """Answer one prompt wherever it is placed, starting the local fleet if none runs."""
    events, text, finish_reason = Events(wants_usage=False), "", None
    async with _connected(endpoint) as upstream:
        request = await _request(run, upstream)
        body = msgspec.json.encode(request | {"stream": True, "stream_options": {"include_usage": True}})
        async with upstream.call(PATHS["text"], body, {RUN_ID_HEADER: run.run_id}) as answer:
            async for lines in streamed(answer, events):
                for choice in _choices(lines):
                    on_text(piece := (choice.delta and choice.delta.content) or "")
                    text, finish_reason = text + piece, choice.finish_reason or finish_reason
    usage = events.report.usage
    counts = (usage.prompt_tokens, usage.completion_tokens) if usage else (None, None)
    return TextResult(text, finish_reason, request["model"], answer.headers[NODE_HEADER], run.run_id, *counts)


def _choices(lines: bytes) -> list[_Choice]:
    try:
        events = [load_json(line.removeprefix(b"data:")) for line in lines.splitlines() if line.startswith(b"data:")]
        return [choice for event in msgspec.convert(events, list[_Event]) for choice in event.choices or []]
    except ValueError as error:
        raise BrokenAnswerError(f"The model's server gave no answer in OpenAI's shape: {error}.") from error


@asynccontextmanager
async def _connected(endpoint: Endpoint | None) -> AsyncIterator[Upstream]:
    async with nullcontext(endpoint) if endpoint else local_fleet() as found, Connections(via=False) as http:
        yield Upstream(http, "The fleet", found.base_url, found.key)


async def _picture(upstream: Upstream) -> Picture:
    return await upstream.ask("/picture", Picture, seconds=_REPORT_SECONDS)


async def _request(run: TextRun, upstream: Upstream) -> dict[str, Any]:
    return {
        "model": run.model or _default_model(await _picture(upstream)),
        "messages": [{"role": "user", "content": storable(run.prompt)}],
        "max_tokens": run.max_tokens,
        "temperature": run.temperature,
        "x_watchbill": {"node": run.node},
    }


def _default_model(picture: Picture) -> str:
    offers = [offer for node in picture.nodes if node.answers for offer in node.offers if offer.kind != "embedding"]
    if not offers:
        advice = "nodes" if any(node.error for node in picture.nodes) else "recommend"
        raise UnknownModelError("No node that answers has a text model.", f"See `watchbill fleet {advice}`.")
    best = (offer for variant in starters() for offer in offers if offer.answers_to(variant.id))
    return next(best, offers[0]).model
