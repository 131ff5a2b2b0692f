"""OpenAI's chat completions, as OpenAI, Gemini, DeepSeek, OpenRouter, LiteLLM, vLLM and llama.cpp speak them."""

import re
from collections.abc import Iterator
from itertools import groupby

import msgspec

from watchbill.agents.messages import AssistantMessage, Spoken, ToolCall, ToolResult, UserMessage
from watchbill.agents.providers.anthropic_messages import CACHE_HERE
from watchbill.agents.providers.model import NO_TEXT, Json, Media, Model, Prompt
from watchbill.agents.providers.provider import Chunks, Wire
from watchbill.agents.providers.speech import Speech
from watchbill.agents.providers.written_calls import call_id
from watchbill.base.tokens import Tokens

_PARAMS = {"temperature", "frequency_penalty", "presence_penalty", "reasoning_effort"}
_SIGNED_LISTS = ("reasoning_details", "thinking_blocks")  # OpenRouter's and LiteLLM's.
_UNFINISHED = ("length", "content_filter")
_FAILED = re.compile("^error|insufficient_system|malformed", re.I)  # OpenRouter's, DeepSeek's and Gemini's.
_ENDING = {"done": True}


def _body(model: Model, prompt: Prompt) -> Json:
    messages = [{"role": "system", "content": prompt.system}] if prompt.system else []
    messages += _messages(prompt)
    if prompt.cache_key and "claude" in model.name:  # Behind a gateway too, Claude caches only what is marked.
        for message in messages[0], messages[-1]:
            _mark_for_cache(message)
    body: Json = {"model": model.name, "messages": messages, "stream": True, "stream_options": {"include_usage": True}}
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": msgspec.structs.asdict(tool)} for tool in prompt.tools]
        if not prompt.allow_tools:
            body["tool_choice"] = "none"
    if model.params.max_tokens:
        body["max_tokens"] = model.answer_tokens
    return body | model.params.model_dump(include=_PARAMS, exclude_none=True)


def _mark_for_cache(message: Json) -> None:
    if content := message["content"]:
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        message["content"] = [*parts[:-1], parts[-1] | CACHE_HERE]


def _messages(prompt: Prompt) -> Iterator[Json]:
    if not prompt.media:
        yield from (_message(message, prompt) for message in prompt.messages)
        return
    for are_results, group in groupby(prompt.messages, lambda message: isinstance(message, ToolResult)):
        messages = list(group)
        yield from (_message(message, prompt) for message in messages)
        if are_results and (shown := [media for result in messages for media in prompt.shown(result)]):
            yield _user("From the tool results above:", shown)  # A result can hold only text.


def _message(message: Spoken, prompt: Prompt) -> Json:
    if isinstance(message, UserMessage):
        return _user(message.for_model, prompt.shown(message))
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.output}
    kept = message.reasoning[0] if message.reasoning else {}
    if not message.calls:
        return {"role": "assistant", "content": message.text or NO_TEXT, **kept.get("message", {})}
    calls = [
        {"id": call.id, "type": "function", "function": function_of(call), **kept.get("calls", {}).get(call.id, {})}
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls, **kept.get("message", {})}


def function_of(call: ToolCall) -> Json:
    """Servers that parse the history fail on arguments that are not JSON."""
    return {"name": call.name, "arguments": call.arguments if call.parsed() else "{}"}


def _user(text: str, shown: list[Media]) -> Json:
    parts = [
        {"type": "input_audio", "input_audio": {"data": media.data, "format": media.mime_type.partition("/")[2]}}
        if media.is_audio
        else {"type": "image_url", "image_url": {"url": media.url}}
        for media in shown
    ]
    return {"role": "user", "content": [{"type": "text", "text": text}, *parts] if parts else text}


async def _read(chunks: Chunks, speech: Speech) -> AssistantMessage | None:
    parts = _Parts()
    usage = finish_reason = None
    spoke = False
    async for chunk in chunks:
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices") or ():
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = choice.get("delta") or {}
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                speech.think(thought)
            if piece := delta.get("content") or delta.get("refusal"):
                _say(piece, speech)
            parts.add(delta)
            spoke = True
        if chunk is _ENDING and spoke:
            finish_reason = finish_reason or "stop"
    if finish_reason is None or _FAILED.search(finish_reason):
        return None
    answer = AssistantMessage("", parts.calls, reasoning=parts.reasoning(), cut_off=finish_reason in _UNFINISHED)
    if usage:
        answer.usage = tokens_of(usage, "prompt_tokens", "completion_tokens")
        answer.cost_usd = usage["cost"] if isinstance(usage.get("cost"), float) else None  # What OpenRouter charged.
    return answer


def _say(content: str | list[Json], speech: Speech) -> None:
    """Mistral's reasoning models stream a list of parts."""
    if isinstance(content, str):
        speech.say(content)
        return
    for part in content:
        speech.think("".join(thought.get("text", "") for thought in part.get("thinking", ())))
        speech.say(part.get("text", ""))


class _Parts:
    """Streamed fragments of tool calls, and of the reasoning that the provider wants back."""

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self._open: dict[int | None, ToolCall] = {}
        self._given: dict[str, str | None] = {}
        """The server's id for each call. One that it repeats is replaced, since results are matched by id."""
        self._of_message: Json = {}
        self._of_calls: Json = {}

    def add(self, delta: Json) -> None:
        for fragment in delta.get("tool_calls") or ():
            self._add_to_call(fragment)
        if thought := delta.get("reasoning_content"):
            self._of_message["reasoning_content"] = self._of_message.get("reasoning_content", "") + thought
        for name in _SIGNED_LISTS:
            for fragment in delta.get(name) or ():
                _join(self._of_message.setdefault(name, []), fragment)

    def reasoning(self) -> list[Json]:
        kept = self._of_message or self._of_calls
        return [{"type": "chat", "message": self._of_message, "calls": self._of_calls}] if kept else []

    def _add_to_call(self, fragment: Json) -> None:
        call, function = self._open.get(fragment.get("index")), fragment.get("function") or {}
        if call is None or _starts_another(call, self._given[call.id], fragment.get("id"), function):
            given = fragment.get("id")
            call = ToolCall(given if given and all(given != other.id for other in self.calls) else call_id(), "", "")
            self._open[fragment.get("index")], self._given[call.id] = call, given
            self.calls.append(call)
        call.name = call.name or function.get("name") or ""
        arguments = function.get("arguments") or ""  # Ollama's and older llama.cpp's are an object.
        call.arguments += arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
        if signature := fragment.get("extra_content"):  # Gemini's.
            self._of_calls[call.id] = {"extra_content": signature}


def _starts_another(call: ToolCall, own_id: str | None, new_id: str | None, function: Json) -> bool:
    """Some servers give every call index 0, and some of those give no ids, or one id."""
    if new_id and new_id != own_id:
        return True
    return bool(function.get("name") and function.get("arguments") and call.arguments) and call.parsed() is not None


def _join(blocks: list[Json], fragment: Json) -> None:
    """A block's text comes in pieces, and its signature ends it."""
    last = blocks[-1] if blocks else {}
    same = all(last.get(key) == fragment.get(key) for key in ("type", "index"))
    if same and not last.get("signature") and "data" not in fragment:
        texts = {
            key: (last.get(key) or "") + fragment[key] for key in ("text", "summary", "thinking") if fragment.get(key)
        }
        last |= {key: value for key, value in fragment.items() if value} | texts
    else:
        blocks.append(fragment)


def tokens_of(usage: Json, prompt: str, answer: str) -> Tokens:
    """Both of OpenAI's protocols count alike, under these two names."""
    details = usage.get(f"{prompt}_details") or {}
    read = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
    written = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0
    asked = usage.get(prompt) or 0
    # Gemini counts reasoning only in the total.
    output = max(usage.get(answer) or 0, (usage.get("total_tokens") or 0) - asked)
    return Tokens(max(0, asked - read - written), output, read, written)


def _as_chunks(completion: Json) -> Iterator[Json]:
    for choice in completion["choices"][:1]:
        calls = [call | {"index": index} for index, call in enumerate(choice["message"].get("tool_calls") or ())]
        delta = choice["message"] | {"tool_calls": calls}
        yield completion | {"choices": [choice | {"delta": delta}]}
        yield _ENDING


CHAT = Wire("/chat/completions", _body, _read, _as_chunks, _ENDING)
