"""What a model's refusals teach about it.

Models differ in what they accept, and no list of their names stays right for long. They do say what is wrong, so a
refused request is mended, sent again, and mended in advance from then on.
"""

import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from watchbill.agents.messages import AssistantMessage, Spoken, UserMessage
from watchbill.agents.providers.model import Json, Model, Prompt

_STALE_REASONING = re.compile(r"invalid.{0,20}signature|signature.{0,20}(in|not )valid|encrypted.content", re.I)
_NO_MEDIA = re.compile(r"image|audio|vision|multi.?modal", re.I)
_MOST_STALE = 100_000


def _without(*keys: str) -> Callable[[Json], None]:
    def mend(body: Json) -> None:
        for key in keys:
            body.pop(key, None)

    return mend


def _newer_limit(body: Json) -> None:
    if "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")


def _no_reasoning_with_tools(body: Json) -> None:
    if "tools" in body and "messages" in body:
        body["reasoning_effort"] = "none"


def _no_summary(body: Json) -> None:
    body.get("reasoning", {}).pop("summary", None)


def _thinking_budget(body: Json) -> None:
    if effort := body.pop("output_config", {}).get("effort"):
        budget = max(1024, body["max_tokens"] // {"low": 8, "medium": 4}.get(effort, 2))
        body["thinking"] = {"type": "enabled", "budget_tokens": budget}
        body["max_tokens"] = max(body["max_tokens"], 2 * budget)


def _some_reasoning_content(body: Json) -> None:
    for message in body.get("messages", ()):
        if message["role"] == "assistant":
            message.setdefault("reasoning_content", " ")


def _some_thought_signature(body: Json) -> None:
    """Google documents this value, for calls that Gemini did not make."""
    for message in body.get("messages", ()):
        for call in message.get("tool_calls", [])[:1]:
            call.setdefault("extra_content", {"google": {"thought_signature": "skip_thought_signature_validator"}})


def _no_reasoning_content(body: Json) -> None:
    for message in body.get("messages", ()):
        message.pop("reasoning_content", None)


class _Mend(NamedTuple):
    reason: str
    complaint: str
    apply: Callable[[Json], None]


_MENDS = [
    _Mend("tools_need_no_reasoning", r"reasoning_effort to 'none'", _no_reasoning_with_tools),
    _Mend("thought_signature_needed", r"missing a.{0,3}thought.signature", _some_thought_signature),
    _Mend("reasoning_content_needed", r"reasoning_content.{0,40}(passed back|missing)", _some_reasoning_content),
    _Mend("reasoning_content_not_supported", r"reasoning_content", _no_reasoning_content),
    _Mend("max_tokens_not_supported", r"max_completion_tokens", _newer_limit),
    _Mend("summary_not_supported", r"reasoning.summar", _no_summary),
    _Mend("adaptive_thinking_not_supported", r"adaptive|output_config|effort parameter", _thinking_budget),
    _Mend(
        "reasoning_effort_not_supported",
        r"reasoning.effort|support thinking|thinking.type",
        _without("reasoning_effort", "reasoning", "thinking"),
    ),
    _Mend(
        "tools_not_supported",
        r"not support (tool|function)|(tools?|function)( use| calling)? (is|are) not supported|support tool use"
        r"|enable-auto-tool-choice",
        _without("tools", "tool_choice"),
    ),
    *(
        _Mend(f"{name}_not_supported", name, _without(name))
        for name in ("temperature", "frequency_penalty", "presence_penalty", "stream_options", "prompt_cache_key")
    ),
]


@dataclass
class Lessons:
    """Of one model, for as long as the process runs."""

    window: int | None = None
    _mends: list[_Mend] = field(default_factory=list)
    _stale: set[int] = field(default_factory=set)
    _text_only: bool = False

    def mend_prompt(self, prompt: Prompt, model: Model) -> Prompt:
        """Reasoning goes back only to the model that wrote it."""
        messages: list[Spoken] = [
            msgspec.structs.replace(message, reasoning=[])
            if isinstance(message, AssistantMessage) and message.reasoning and not self._is_wanted(message, model)
            else message
            for message in prompt.messages
        ]
        return replace(prompt, messages=messages, media=_asked_about(prompt) if self._text_only else prompt.media)

    def mend_body(self, body: Json) -> Json:
        for mend in self._mends:
            mend.apply(body)
        return body

    def learn(self, complaint: str, prompt: Prompt, body: Json) -> str | None:
        """The reason to send the refused request again, if it would now be another."""
        reasoned = [
            message for message in prompt.messages if isinstance(message, AssistantMessage) and message.reasoning
        ]
        if reasoned and _STALE_REASONING.search(complaint):
            # Signatures are bound to all that came before them, which pruning and compaction change.
            if len(self._stale) > _MOST_STALE:
                self._stale.clear()
            self._stale.update(map(_mark, reasoned))
            return "stale_reasoning"
        if _NO_MEDIA.search(complaint) and prompt.media != _asked_about(prompt):
            self._text_only = True
            return "media_not_supported"
        for mend in _MENDS:
            if re.search(mend.complaint, complaint, re.I):
                mend.apply(mended := deepcopy(body))
                if mended != body:
                    self._mends += [] if mend in self._mends else [mend]
                    return mend.reason
        return None

    def _is_wanted(self, message: AssistantMessage, model: Model) -> bool:
        own = (message.provider, message.model) == (model.provider.id, model.name)
        return own and not model.provider.is_local and not (self._stale and _mark(message) in self._stale)


def _mark(message: AssistantMessage) -> int:
    return hash(msgspec.json.encode(message.reasoning, order="sorted"))


def _asked_about(prompt: Prompt) -> dict[str, str]:
    """The media of the newest request. An answer that had not seen those would mislead, so they are never left out."""
    request = next(message for message in reversed(prompt.messages) if isinstance(message, UserMessage))
    return {attachment.id: prompt.media[attachment.id] for attachment in prompt.shown(request)}
