"""A channel's log as the chat page lays it out, and what a playing turn has said that is not stored yet."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple
from uuid import UUID

from watchbill.agents import AssistantMessage, Entry, Event, ToolResult, TurnEnd

_SPOKEN = {"text_delta": "text", "thinking": "thinking"}
_STORED_OR_DROPPED = {"assistant_text", "tool_start", "approval_request", "sent_back", "llm_retry", "response"}
_NOTES = {
    "queued": "Waiting for an earlier turn of this channel.",
    "warning": "{message}",
    "llm_retry": "Trying again. {message}",
    "llm_fallback": "{from_model} failed, so {to_model} is asked.",
    "rate_limit_wait": "Waiting for the provider's rate limit.",
    "check_start": "Running the check: {command}",
}


class Exchange(NamedTuple):
    """One turn."""

    id: UUID
    entries: list[Entry]
    results: dict[tuple[int, int], ToolResult]
    """By the `seq` of the message that made the call, and the call's place in it: a model may use an id twice."""
    answers: list[AssistantMessage]
    end: TurnEnd | None


def exchanges(entries: list[Entry]) -> list[Exchange]:
    return [_exchange(turn, list(own)) for turn, own in groupby(entries, lambda entry: entry.turn)]


def _exchange(turn: UUID, entries: list[Entry]) -> Exchange:
    results, answers = {}, []
    asked_at, answered = 0, 0
    for entry in entries:
        if isinstance(entry.message, AssistantMessage):
            answers.append(entry.message)
            asked_at, answered = entry.seq, 0
        elif isinstance(entry.message, ToolResult):
            results[asked_at, answered] = entry.message
            answered += 1
    last = entries[-1].message
    return Exchange(turn, entries, results, answers, last if isinstance(last, TurnEnd) else None)


@dataclass
class Tail:
    said: dict[str, str] = field(default_factory=dict)
    """The `text` and the `thinking` of the answer that is being written."""
    notes: list[str] = field(default_factory=list)
    pull: dict[str, Any] | None = None

    def hear(self, events: list[Event]) -> bool:
        """Whether the stored log may have changed too."""
        for event in events:
            kind = event["type"]
            self.pull = event if kind == "model_pull" and event["total"] else None
            if kind in _SPOKEN:
                self.said[_SPOKEN[kind]] = self.said.get(_SPOKEN[kind], "") + event["delta"]
            elif kind in _STORED_OR_DROPPED:
                self.said.clear()
            if kind in _NOTES or (kind == "model_pull" and not self.pull):
                self.notes.append(_NOTES.get(kind, "{message}").format_map(event))
        return any(event["type"] not in (*_SPOKEN, "model_pull") for event in events)
