"""OpenAI's Responses API, from the server's side. It stores nothing."""

import json
from collections.abc import Iterator
from itertools import count
from uuid import uuid4

from watchbill.testing.openai_wire import error, too_long
from watchbill.testing.rules import RefusalError, check_call_id, check_tool
from watchbill.testing.script import Answer, Asked, Json, Said, output_tokens, pieces, signature, text_of

__all__ = ["error", "read", "stream", "too_long", "whole"]


def read(body: Json) -> Asked:
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    system: list[str] = [body["instructions"]] if body.get("instructions") else []
    messages: list[Said] = []
    for item in items:
        kind = item.get("type", "message")
        if kind == "reasoning" and item.get("encrypted_content") != signature(item["id"]):
            raise RefusalError(f"The encrypted content for item {item['id']} could not be verified.")
        if kind == "message" and item["role"] in ("system", "developer"):
            system.append(text_of(item["content"]))
        elif kind == "message":
            messages.append(Said.of(item["role"], item["content"]))
        elif kind.endswith("_call_output"):
            messages.append(Said.of("tool", item["output"], [item["call_id"]]))
        elif kind.endswith("_call") and "call_id" in item:
            check_tool(item.get("name", kind))
            check_call_id(item["call_id"], ".{1,64}")
            if not messages or messages[-1].role != "assistant":
                messages.append(Said("assistant", ""))
            messages[-1].call_ids.append(item["call_id"])
    for tool in body.get("tools") or ():
        check_tool(tool.get("name", tool["type"]), tool.get("parameters") if tool["type"] == "function" else None)
    return Asked(
        body, "\n".join(system), messages, [tool.get("name", tool["type"]) for tool in body.get("tools") or ()]
    )


def whole(asked: Asked, answer: Answer) -> Json:
    output: list[Json] = []
    if answer.thinking:
        name, summary = f"rs_{uuid4().hex}", [{"type": "summary_text", "text": answer.thinking}]
        output.append({"type": "reasoning", "id": name, "summary": summary, "encrypted_content": signature(name)})
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        phase = "commentary" if answer.calls else "final_answer"
        output.append(
            {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant", "content": content, "phase": phase}
        )
    for call in answer.calls:
        ids = {"id": f"fc_{uuid4().hex}", "call_id": f"call_{uuid4().hex[:24]}"}
        namespace, _, tool = call.name.rpartition(".")
        names = {"name": tool} | ({"namespace": namespace} if namespace else {})
        output.append({"type": "function_call", **ids, **names, "arguments": call.arguments})
    prompt, completion = asked.tokens, output_tokens(answer)
    return {
        "id": f"resp_{uuid4().hex}",
        "object": "response",
        "created_at": 0,
        "model": asked.body["model"],
        "status": "incomplete" if answer.out_of_tokens else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if answer.out_of_tokens else None,
        "output": [item | {"status": "completed"} for item in output],
        "usage": {
            "input_tokens": prompt,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": completion,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": prompt + completion,
        },
    }


def stream(asked: Asked, answer: Answer) -> Iterator[str]:
    for number, (kind, fields) in zip(count(), _events(whole(asked, answer))):
        name = f"response.{kind}"
        yield f"event: {name}\ndata: {json.dumps({'type': name, 'sequence_number': number} | fields)}\n\n"


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        place: Json = {"output_index": index, "item_id": item["id"]}
        empty = {key: type(item[key])() for key in ("summary", "content", "arguments") if key in item}
        yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
        if item["type"] == "function_call":
            yield from (
                ("function_call_arguments.delta", place | {"delta": piece}) for piece in pieces(item["arguments"])
            )
        elif item["type"] == "reasoning":
            yield from _part(
                "reasoning_summary_part", "reasoning_summary_text", place | {"summary_index": 0}, item["summary"][0]
            )
        else:
            yield from _part(
                "content_part", "output_text", place | {"content_index": 0, "logprobs": []}, item["content"][0]
            )
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _part(part_name: str, text_name: str, place: Json, part: Json) -> Iterator[tuple[str, Json]]:
    yield f"{part_name}.added", place | {"part": part | {"text": ""}}
    yield from ((f"{text_name}.delta", place | {"delta": piece}) for piece in pieces(part["text"]))
    yield f"{text_name}.done", place | {"text": part["text"]}
    yield f"{part_name}.done", place | {"part": part}
