"""Anthropic's Messages API."""

from collections.abc import Iterator
from itertools import groupby

import msgspec

from watchbill.agents.messages import AssistantMessage, Spoken, ToolCall, ToolResult, UserMessage
from watchbill.agents.providers.model import NO_TEXT, Json, Model, Prompt
from watchbill.agents.providers.provider import Chunks, Wire
from watchbill.agents.providers.speech import Speech
from watchbill.base.tokens import Tokens

CACHE_HERE = {"cache_control": {"type": "ephemeral"}}

_USAGE_FIELDS = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
_UNFINISHED = ("max_tokens", "model_context_window_exceeded", "refusal", "schema_enforcement_failed")
_DELTA_FIELDS = {"thinking_delta": "thinking", "signature_delta": "signature", "input_json_delta": "partial_json"}


def _body(model: Model, prompt: Prompt) -> Json:
    mark = CACHE_HERE if prompt.cache_key else {}
    messages: list[Json] = [
        {
            "role": "assistant" if by_assistant else "user",
            "content": [block for message in group for block in _blocks(message, prompt)],
        }
        for by_assistant, group in groupby(prompt.messages, lambda message: isinstance(message, AssistantMessage))
    ]
    # A mark looks back only twenty blocks for a hit, so the last request's is repeated.
    for message in messages[-1::-2][:2]:
        message["content"][-1] |= mark
    body: Json = {"model": model.name, "max_tokens": model.answer_tokens, "messages": messages, "stream": True}
    if prompt.system:
        body["system"] = [{"type": "text", "text": prompt.system, **mark}]
    if prompt.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in prompt.tools
        ]
        if not prompt.allow_tools:
            body["tool_choice"] = {"type": "none"}
    return body | _sampling(model.params.reasoning_effort, model.params.temperature)


def _sampling(effort: str | None, temperature: float | None) -> Json:
    """A model that thinks takes no temperature."""
    if effort and effort != "none":
        thinking = {"type": "adaptive", "display": "summarized"}
        return {"thinking": thinking, "output_config": {"effort": "low" if effort == "minimal" else effort}}
    settings: Json = {"thinking": {"type": "disabled"}} if effort else {}
    return settings if temperature is None else settings | {"temperature": temperature}


def _blocks(message: Spoken, prompt: Prompt) -> list[Json]:
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": shown.mime_type, "data": shown.data}}
        for shown in prompt.shown(message)
    ]
    if isinstance(message, UserMessage):
        return [*images, {"type": "text", "text": message.for_model}]
    if isinstance(message, ToolResult):
        content = [*images, {"type": "text", "text": message.output}] if images else message.output
        result = {"tool_use_id": message.call_id, "content": content, "is_error": message.error}
        return [{"type": "tool_result", **result}]
    blocks = [block for block in message.reasoning if _is_thinking(block)]
    if message.text or not message.calls:
        blocks.append({"type": "text", "text": message.text or NO_TEXT})
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed() or {}} for call in message.calls
    ]


def _is_thinking(block: Json) -> bool:
    return block["type"] in ("thinking", "redacted_thinking")


async def _read(chunks: Chunks, speech: Speech) -> AssistantMessage | None:
    blocks: dict[int, Json] = {}
    usage: Json = {}
    stop_reason = None
    async for event in chunks:
        match event["type"]:
            case "content_block_delta" if event["delta"]["type"] == "text_delta":
                speech.say(event["delta"]["text"])
            case "content_block_delta" if name := _DELTA_FIELDS.get(event["delta"]["type"]):
                block, piece = blocks[event["index"]], event["delta"][name]
                block[name] = (block.get(name) or "") + piece
                if name == "thinking":
                    speech.think(piece)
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
        "",
        calls,
        usage=Tokens(*(usage.get(name) or 0 for name in _USAGE_FIELDS)) if usage else None,
        reasoning=list(filter(_is_thinking, blocks)),
        cut_off=stop_reason in _UNFINISHED,
    )


def _as_chunks(message: Json) -> Iterator[Json]:
    for index, block in enumerate(message["content"]):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        if block["type"] == "text":
            yield {"type": "content_block_delta", "delta": {"type": "text_delta", "text": block["text"]}}
    stop_reason = message.get("stop_reason") or "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": message.get("usage")}


MESSAGES = Wire("/v1/messages", _body, _read, _as_chunks)
