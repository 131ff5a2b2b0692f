"""Anthropic's Messages API."""

import re
from itertools import groupby

import msgspec

from watchbill.agents.messages import AssistantMessage, Spoken, ToolCall, ToolResult, UserMessage
from watchbill.agents.providers.model import Emit, Model, Prompt
from watchbill.agents.providers.provider import NO_TEXT, Chunks, Json, Provider
from watchbill.base.text import storable
from watchbill.base.tokens import Tokens

_CACHE_HERE = {"cache_control": {"type": "ephemeral"}}
_USAGE_FIELDS = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_EVENTS = {"text": "text_delta", "thinking": "thinking"}


class AnthropicMessages(Provider):
    sdk_name = "anthropic"
    client_name = "AsyncAnthropic"
    path = "/v1/messages"

    def body(self, model: Model, prompt: Prompt) -> Json:
        ids = _CallIds()
        messages: list[Json] = [
            {
                "role": "assistant" if by_assistant else "user",
                "content": [block for message in group for block in _blocks(message, model.name, ids)],
            }
            for by_assistant, group in groupby(prompt.messages, lambda message: isinstance(message, AssistantMessage))
        ]
        messages[-1]["content"][-1] |= _CACHE_HERE
        body: Json = {"model": model.name, "max_tokens": model.answer_tokens, "messages": messages, "stream": True}
        if prompt.system:
            body["system"] = [{"type": "text", "text": prompt.system, **_CACHE_HERE}]
        if prompt.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in prompt.tools
            ]
            if not prompt.allow_tools:
                body["tool_choice"] = {"type": "none"}
        if model.temperature is not None:
            body["temperature"] = model.temperature
        return body

    async def read(self, chunks: Chunks, emit: Emit) -> AssistantMessage | None:
        blocks: dict[int, Json] = {}
        usage: Json = {}
        stop_reason = None
        async for event in chunks:
            match event["type"]:
                case "content_block_delta" if name := _DELTA_FIELDS.get(event["delta"]["type"]):
                    block, piece = blocks[event["index"]], event["delta"][name]
                    block[name] = (block.get(name) or "") + piece
                    if name in _EVENTS:
                        emit(_EVENTS[name], delta=storable(piece))
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "message_start":
                    usage = event["message"].get("usage") or {}
                case "message_delta":
                    stop_reason = event["delta"].get("stop_reason")
                    usage |= {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
        return _answer(list(blocks.values()), usage, stop_reason) if stop_reason else None


def _answer(blocks: list[Json], usage: Json, stop_reason: str) -> AssistantMessage:
    calls = [
        ToolCall(block["id"], block["name"], block.get("partial_json") or msgspec.json.encode(block["input"]).decode())
        for block in blocks
        if block["type"] == "tool_use"
    ]
    return AssistantMessage(
        "".join(block["text"] for block in blocks if block["type"] == "text").strip(),
        calls,
        usage=Tokens(*(usage.get(name) or 0 for name in _USAGE_FIELDS)) if usage else None,
        reasoning=[block for block in blocks if block["type"] in ("thinking", "redacted_thinking")],
        cut_off=stop_reason in ("max_tokens", "model_context_window_exceeded"),
    )


class _CallIds:
    """Anthropic wants ids of few characters, each used once. History from another provider may have neither."""

    def __init__(self) -> None:
        self._used: set[str] = set()
        self.latest: dict[str, str] = {}

    def new(self, original: str) -> str:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", original)
        if name in self._used:
            name += f"_{len(self._used)}"
        self._used.add(name)
        self.latest[original] = name
        return name


def _blocks(message: Spoken, model: str, ids: _CallIds) -> list[Json]:
    if isinstance(message, UserMessage):
        return [{"type": "text", "text": message.for_model}]
    if isinstance(message, ToolResult):
        result = {"tool_use_id": ids.latest[message.call_id], "content": message.output, "is_error": message.error}
        return [{"type": "tool_result", **result}]
    blocks = list(message.reasoning) if message.model == model else []
    if message.text or not message.calls:
        blocks.append({"type": "text", "text": message.text or NO_TEXT})
    return blocks + [
        {"type": "tool_use", "id": ids.new(call.id), "name": call.name, "input": call.parsed() or {}}
        for call in message.calls
    ]
