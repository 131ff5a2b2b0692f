"""What a model's refusals teach about it.

Models differ in what they accept, and no list of their names stays right for long. They do say what is wrong, so a
refused request is mended, sent again, and mended in advance from then on.
"""

import re
import sys
from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from watchbill.agents.messages import AssistantMessage, UserMessage
from watchbill.agents.providers.failures import ANSWER_TOO_LONG
from watchbill.agents.providers.history import fit_for
from watchbill.agents.providers.model import NO_TEXT, Json, Model, Prompt
from watchbill.agents.providers.schemas import plain_schema

_STALE_REASONING = re.compile(
    r"invalid.{0,20}signature|signature.{0,20}(in|not )valid|encrypted.content"
    r"|cannot be modified|required following item",
    re.I,
)
_NO_MEDIA = re.compile(r"image|audio|vision|multi.?modal", re.I)
_BETWEEN = {("user", "user"): "assistant", ("tool", "user"): "assistant", ("assistant", "assistant"): "user"}
_MOST_REFUSED = 100_000
_LONGEST_DESCRIPTION = 1024
_SHORTEST_ANSWER = 1024


def _no_tools(body: Json) -> None:
    for key in ("tools", "tool_choice"):
        body.pop(key, None)


def _plain_tools(body: Json) -> None:
    for tool in (entry.get("function", entry) for entry in body.get("tools", ())):
        key = "input_schema" if "input_schema" in tool else "parameters"
        tool |= {key: plain_schema(tool[key]), "description": tool["description"][:_LONGEST_DESCRIPTION]}


def _alternating(body: Json) -> None:
    """For chat templates such as Gemma's and Mistral's, which have the user and the assistant speak in turn."""
    messages: list[Json] = []
    for message in body.get("messages", ()):
        if messages and (between := _BETWEEN.get((messages[-1]["role"], message["role"]))):
            messages.append({"role": between, "content": NO_TEXT})
        messages.append(message)
    if messages:
        body["messages"] = messages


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
    _Mend(
        "schema_not_supported",
        r"input_schema|invalid schema for function|function_declarations|schema conversion"
        r"|tools\W+\d+\W+(function\W+)?(description|parameters)",
        _plain_tools,
    ),
    _Mend("roles_must_alternate", r"must alternate|unexpected role 'user' after", _alternating),
    _Mend("tools_need_no_reasoning", r"reasoning_effort to 'none'", _no_reasoning_with_tools),
    _Mend("thought_signature_needed", r"missing a.{0,3}thought.signature", _some_thought_signature),
    _Mend("reasoning_content_needed", r"reasoning_content.{0,40}(passed back|missing)", _some_reasoning_content),
    _Mend("reasoning_content_not_supported", r"reasoning_content", _no_reasoning_content),
    _Mend("max_tokens_not_supported", r"max_completion_tokens", _newer_limit),
    _Mend("summary_not_supported", r"reasoning.summar", _no_summary),
    _Mend("adaptive_thinking_not_supported", r"adaptive|support the effort|output_config: extra", _thinking_budget),
    _Mend(
        "tools_not_supported",
        r"not support (tool|function)|(tools?|function)( use| calling)? (is|are) not supported|support tool use"
        r"|enable-auto-tool-choice|support parameters: [^\]]*'tools",
        _no_tools,
    ),
]

_PARAMETERS = {
    "reasoning_effort": r"reasoning.effort|support thinking",
    "reasoning": r"reasoning.effort",
    "thinking": r"thinking.type",
    "output_config": r"output_config.effort",
    **{name: name for name in ("temperature", "frequency_penalty", "presence_penalty", "stream_options")},
}
"""A request can do without these. The fault may lie in one bot's value, so only that value is left out again."""


@dataclass
class Lessons:
    """Of one model, for as long as the process runs."""

    window: int = sys.maxsize
    longest_answer: int = sys.maxsize
    _mends: list[_Mend] = field(default_factory=list)
    _refused: set[int] = field(default_factory=set)
    """The marks of parameters' values, of reasoning and of attachments."""

    def mend_prompt(self, prompt: Prompt, model: Model) -> Prompt:
        spared = {key for key in _earlier_media(prompt) if self._was_refused(key)}
        media = {key: data for key, data in prompt.media.items() if key not in spared}
        return replace(prompt, messages=list(fit_for(model, prompt.messages, self._was_refused)), media=media)

    def mend_body(self, body: Json) -> Json:
        for mend in self._mends:
            mend.apply(body)
        return {
            key: value for key, value in body.items() if key not in _PARAMETERS or not self._was_refused([key, value])
        }

    def learn(self, complaint: str, model: Model, prompt: Prompt, body: Json) -> str | None:
        """The reason to send the refused request again, if it would now be another."""
        if ANSWER_TOO_LONG.search(complaint) and (asked := model.answer_tokens) > _SHORTEST_ANSWER:
            named = [number for number in map(int, re.findall(r"\b[1-9]\d{3,5}\b", complaint)) if number < asked]
            self.longest_answer = max(named, default=asked // 2)
            return "max_tokens_too_large"
        # Signatures are bound to all that came before them, which pruning and compaction change.
        reasoning = [
            each.reasoning for each in prompt.messages if isinstance(each, AssistantMessage) and each.reasoning
        ]
        if _STALE_REASONING.search(complaint) and self._refuse(reasoning):
            return "stale_reasoning"
        if _NO_MEDIA.search(complaint) and self._refuse(_earlier_media(prompt)):
            return "media_not_supported"
        for mend in _MENDS:
            if re.search(mend.complaint, complaint, re.I):
                mend.apply(mended := deepcopy(body))
                if mended != body:
                    if mend not in self._mends:  # A call beside this one may have taught it.
                        self._mends.append(mend)
                    return mend.reason
        for key, pattern in _PARAMETERS.items():
            if key in body and re.search(pattern, complaint, re.I) and self._refuse([[key, body[key]]]):
                return f"{key}_not_supported"
        return None

    def _refuse(self, things: Collection[object]) -> bool:
        if len(self._refused) > _MOST_REFUSED:
            self._refused.clear()
        self._refused.update(map(_mark, things))
        return bool(things)

    def _was_refused(self, thing: object) -> bool:
        return bool(self._refused) and _mark(thing) in self._refused


def _mark(thing: object) -> int:
    return hash(msgspec.json.encode(thing, order="sorted"))


def _earlier_media(prompt: Prompt) -> set[str]:
    """All but those of the newest request. An answer that had not seen those would mislead."""
    if not prompt.media:
        return set()
    request = next(message for message in reversed(prompt.messages) if isinstance(message, UserMessage))
    return prompt.media.keys() - {attachment.id for attachment in request.attachments}
