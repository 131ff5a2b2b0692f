"""Anthropic's Messages API, from the server's side."""

import json
from collections.abc import Iterator
from contextlib import suppress
from uuid import uuid4

from watchbill.testing.rules import RefusalError, check_call_id, check_tool
from watchbill.testing.script import Answer, Asked, Json, Said, output_tokens, pieces, signature, text_of

_MOST_IMAGE_BYTES = 5 * 2**20
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


def read(body: Json) -> Asked:
    if not isinstance(body.get("max_tokens"), int):
        raise RefusalError("max_tokens: Field required")
    if body["messages"][0]["role"] != "user" or body["messages"][-1]["role"] != "user":
        raise RefusalError("The first and last messages must have the role 'user'.")
    if json.dumps(body).count('"cache_control"') > 4:
        raise RefusalError("A maximum of 4 blocks with cache_control may be provided.")
    messages = [said for message in body["messages"] for said in _said(message)]
    ids = [call_id for said in messages if said.role == "assistant" for call_id in said.call_ids]
    if len(ids) != len(set(ids)):
        raise RefusalError("tool_use ids must be unique.")
    for tool in body.get("tools") or ():
        check_tool(tool["name"], tool.get("input_schema"))
    return Asked(body, text_of(body.get("system")), messages, [tool["name"] for tool in body.get("tools") or ()])


def _said(message: Json) -> list[Said]:
    role, content = message["role"], message["content"]
    blocks: list[Json] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if role not in ("user", "assistant") or not blocks:
        raise RefusalError("A message has the role 'user' or 'assistant', and some content.")
    for block in blocks:
        if block["type"] == "text" and not block["text"].strip():
            raise RefusalError("Text content blocks must contain non-whitespace text.")
        if block["type"] == "tool_use":
            check_tool(block["name"])
            check_call_id(block["id"], "[a-zA-Z0-9_-]+")
            if not isinstance(block["input"], dict):
                raise RefusalError("tool_use.input: Input should be a valid dictionary")
        if block["type"] == "image" and len(block["source"].get("data", "")) > _MOST_IMAGE_BYTES:
            raise RefusalError("image.source.base64: image exceeds 5 MB maximum")
        if block["type"] == "thinking" and block["signature"] != signature(block["thinking"]):
            raise RefusalError("Invalid signature in thinking block.")
    if role == "assistant":
        return [Said(role, text_of(blocks), [block["id"] for block in blocks if block["type"] == "tool_use"])]
    return [
        Said.of("tool", block.get("content"), [block["tool_use_id"]])
        if block["type"] == "tool_result"
        else Said.of("user", [block])
        for block in blocks
    ]


def too_long(tokens: int, window: int) -> str:
    return f"prompt is too long: {tokens} tokens > {window} maximum"


def error(status: int, message: str) -> Json:
    return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}


def whole(asked: Asked, answer: Answer) -> Json:
    content: list[Json] = []
    if answer.thinking:
        content.append({"type": "thinking", "thinking": answer.thinking, "signature": signature(answer.thinking)})
    if answer.text:
        content.append({"type": "text", "text": answer.text})
    for call in answer.calls:
        content.append({"type": "tool_use", "id": f"toolu_{uuid4().hex[:24]}", "name": call.name, "input": {}})
        with suppress(ValueError):
            content[-1]["input"] = json.loads(call.arguments)
    return {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": asked.body["model"],
        "content": content,
        "stop_reason": "max_tokens" if answer.out_of_tokens else "tool_use" if answer.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": asked.tokens, "output_tokens": output_tokens(answer)},
    }


def stream(asked: Asked, answer: Answer) -> Iterator[str]:
    def event(kind: str, **fields: object) -> str:
        return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"

    message = whole(asked, answer)
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield event("message_start", message=message | opening)
    yield event("ping")
    arguments = iter(call.arguments for call in answer.calls)
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty: Json = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(next(arguments))]
        else:
            empty = {key: "" for key in block if key != "type"}
            parts = {key: [block[key]] if key == "signature" else pieces(block[key]) for key in empty}
            deltas = [{"type": f"{key}_delta", key: piece} for key in empty for piece in parts[key]]
        yield event("content_block_start", index=index, content_block=block | empty)
        yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield event("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=ending, usage={"output_tokens": message["usage"]["output_tokens"]})
    yield event("message_stop")
