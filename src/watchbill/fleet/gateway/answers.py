"""Reading an answer to its end. A status of 200 does not show that one is whole, or that it is an answer."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import msgspec

from watchbill.fleet.errors import BrokenAnswerError
from watchbill.fleet.gateway.events import Events, Report, read_report
from watchbill.fleet.runtimes.refusals import upstream_error
from watchbill.fleet.runtimes.upstream import Answer

_LAST_BYTES_SECONDS = 0.05


class _Answer(msgspec.Struct):
    error: object = None


class _Message(msgspec.Struct):
    tool_calls: list[dict[str, Any]] | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(_Answer, kw_only=True):
    choices: list[_Choice]


def read_answer(body: bytes) -> Report:
    return read_report(_fields(body, _Answer))


async def streamed(answer: Answer, events: Events) -> AsyncGenerator[bytes]:
    """Whole lines as they come. It raises if they end in an error, or before the answer is complete."""
    try:
        if answer.is_json:
            yield events.feed(_as_stream(await answer.read()))
        while not events.ended and (piece := await answer.piece()):
            if lines := events.feed(piece):
                yield lines
    except BrokenAnswerError:
        if not events.complete:
            raise
    if events.error or not events.complete:
        raise events.error or BrokenAnswerError.broke_off("The model's server")
    with suppress(BrokenAnswerError, TimeoutError):  # A connection that is read to its end is used again.
        async with asyncio.timeout(_LAST_BYTES_SECONDS):  # Some servers never end theirs.
            await answer.read()


def _as_stream(body: bytes) -> bytes:
    """For a server that ignores `stream`. OpenAI's clients would take its answer for a stream with nothing in it."""
    answer = _fields(body, _Completion)
    answer["object"] = "chat.completion.chunk"
    usage = answer.pop("usage", None)
    for choice in answer["choices"]:
        choice["delta"] = choice.pop("message")
        for index, call in enumerate(choice["delta"].get("tool_calls") or []):
            call["index"] = index
    events = [answer, *([answer | {"choices": [], "usage": usage}] if usage else [])]
    return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, events), "[DONE]")).encode()


def _fields(body: bytes, shape: type[_Answer]) -> dict[str, Any]:
    """Parsed as leniently as clients do: a log probability may be `-Infinity`, and a text may end in half an emoji."""
    try:
        fields: dict[str, Any] = json.loads(body)
        if msgspec.convert(fields, _Answer).error:
            raise upstream_error(HTTPStatus.BAD_GATEWAY, body)
        msgspec.convert(fields, shape)
    except (ValueError, RecursionError) as error:
        raise BrokenAnswerError(f"The model's server gave no whole answer in OpenAI's shape: {error}.") from error
    return fields
