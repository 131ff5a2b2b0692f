"""Reading an upstream's answer as it passes. Only the few events that matter are parsed."""

import re
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, Any

import msgspec

from watchbill.fleet.errors import ApiError
from watchbill.fleet.runtimes.refusals import upstream_error

# Inside a JSON string every quote is escaped and no line starts, so what a model writes matches none of these.
_NOTABLE = re.compile(
    rb'^error:|^data: ?(?:\[DONE\]|\{ ?"error")|"finish_reason": ?"|"usage": ?\{|"tool_calls": ?\[', re.MULTILINE
)

_DONE = re.compile(rb"data: ?\[DONE\]")

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class _Usage(msgspec.Struct):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None


class Timings(msgspec.Struct):
    """llama.cpp's own clock, which leaves out waiting and loading. `prompt_n` leaves out cached tokens."""

    prompt_n: int
    prompt_ms: _Amount
    predicted_n: int
    predicted_ms: _Amount
    prompt_per_second: _Amount | None = None
    predicted_per_second: _Amount | None = None


class Report(msgspec.Struct):
    """What an upstream says of its work. Absent counts are unknown, not zero."""

    usage: _Usage | None = None
    timings: Timings | None = None


def read_report(answer: dict[str, Any]) -> Report:
    try:
        return msgspec.convert(answer, Report)
    except ValueError:
        return Report()


class Events:
    """Passes on whole lines of a stream, less its `[DONE]`, and notes how it ended."""

    def __init__(self, *, wants_usage: bool, choices: int = 1) -> None:
        self.report = Report()
        self.done = False
        self.error: ApiError | None = None
        self._wants_usage = wants_usage
        self._pending = bytearray()
        self._call_ids: dict[int, dict[str, int]] = {}
        self._choices = choices
        self._finished: set[int] = set()

    @property
    def complete(self) -> bool:
        """Some servers send no `[DONE]`, and then every choice must have finished."""
        return self.done or len(self._finished) >= self._choices

    @property
    def ended(self) -> bool:
        return self.done or self.error is not None

    def feed(self, chunk: bytes) -> bytes:
        head, end, tail = chunk.rpartition(b"\n")
        lines = b""
        if end:
            lines, self._pending = bytes(self._pending) + head + end, bytearray()
        self._pending += tail
        if _DONE.fullmatch(self._pending):  # A stream's last line may lack its end.
            lines += self._pending
        if not _NOTABLE.search(lines):
            return b"" if self.ended else lines
        return b"".join(self._line(line) for line in lines.splitlines(keepends=True) if not self.ended)

    def _line(self, line: bytes) -> bytes:
        if line.startswith(b"error:"):  # Until late 2025 llama.cpp sent this field, which clients pass over.
            self.error = upstream_error(HTTPStatus.BAD_GATEWAY, line.removeprefix(b"error:"))
            return b""
        if not (line.startswith(b"data:") and _NOTABLE.search(line)):
            return line
        data = line.removeprefix(b"data:").strip()
        if data == b"[DONE]":
            self.done = True
            return b""
        with suppress(ValueError, TypeError, AttributeError, RecursionError):  # Then it is for the client to judge.
            return self._event(msgspec.json.decode(data), data)
        return line

    def _event(self, event: dict[str, Any], data: bytes) -> bytes:
        if event.get("error"):
            self.error = upstream_error(HTTPStatus.BAD_GATEWAY, data)
            return b""
        if event.get("usage"):
            self.report = read_report(event)  # Some servers send a running total: the last one holds.
            if not (self._wants_usage or event.get("choices")):
                return b""
        for choice in event.get("choices") or []:
            self._mend(choice)
        return b"data: %s\n" % msgspec.json.encode(event)

    def _mend(self, choice: dict[str, Any]) -> None:
        """Some servers give every tool call the same index or none, and say `stop` after them."""
        ids = self._call_ids.setdefault(choice.get("index", 0), {})
        for call in (choice.get("delta") or {}).get("tool_calls") or []:
            if call_id := call.get("id"):
                call["index"] = ids.setdefault(call_id, len(ids))
            elif "index" not in call:
                call["index"] = max(0, len(ids) - 1)
        if choice.get("finish_reason"):
            self._finished.add(choice.get("index", 0))
            if ids and choice["finish_reason"] == "stop":
                choice["finish_reason"] = "tool_calls"
