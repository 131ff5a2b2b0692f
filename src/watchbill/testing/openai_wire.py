"""OpenAI's chat completions, from the server's side."""

import json
from collections.abc import Iterator
from itertools import pairwise
from uuid import uuid4

from watchbill.testing.rules import RefusalError, check_call_id, check_tool
from watchbill.testing.script import Answer, Asked, Json, Said, output_tokens, pieces, signature, text_of

_MOST_TOOLS = 128


def read(body: Json) -> Asked:
    system, messages = [], []
    for message in body["messages"]:
        role, calls = message["role"], message.get("tool_calls")
        if calls == [] or (message.get("content") is None and not calls):
            raise RefusalError("A message needs content, or at least one tool call.")
        if role in ("system", "developer"):
            system.append(text_of(message["content"]))
            continue
        for call in calls or ():
            json.loads(call["function"]["arguments"])
            check_tool(call["function"]["name"])
            check_call_id(call["id"], "[a-zA-Z0-9]{9}" if body["model"].startswith("mistral") else ".{1,40}")
        if calls:
            _check_reasoning(body["model"], message)
        ids = [message["tool_call_id"]] if role == "tool" else [call["id"] for call in calls or ()]
        messages.append(Said.of(role, message.get("content"), ids))
    if body.get("tools") == [] or ("tool_choice" in body and not body.get("tools")):
        raise RefusalError("'tools' may not be empty, and 'tool_choice' needs it.")
    if len(body.get("tools") or ()) > _MOST_TOOLS:
        raise RefusalError(f"Invalid 'tools': array too long. Expected an array with maximum length {_MOST_TOOLS}.")
    for tool in body.get("tools") or ():
        check_tool(tool["function"]["name"], tool["function"].get("parameters"))
    if body["model"].startswith("gemma") and any(one.role == other.role for one, other in pairwise(messages)):
        raise RefusalError("Conversation roles must alternate user/assistant/user/assistant/...")
    return Asked(body, "\n".join(system), messages, [tool["function"]["name"] for tool in body.get("tools") or ()])


def _check_reasoning(model: str, message: Json) -> None:
    """Models of these two makers want their reasoning back with their calls."""
    first = message["tool_calls"][0]
    if model.startswith("deepseek") and not message.get("reasoning_content"):
        raise RefusalError("The reasoning_content in the thinking mode must be passed back to the API.")
    given = first.get("extra_content", {}).get("google", {}).get("thought_signature")
    if model.startswith("gemini") and given not in (signature(first["id"]), "skip_thought_signature_validator"):
        raise RefusalError("Function call is missing a thought_signature in functionCall parts.")


def too_long(tokens: int, window: int) -> str:
    return f"This model's maximum context length is {window} tokens. Your messages resulted in {tokens} tokens."


def error(status: int, message: str) -> Json:
    return {"error": {"message": message, "type": "server_error" if status >= 500 else "invalid_request_error"}}


def whole(asked: Asked, answer: Answer) -> Json:
    calls: list[Json] = [
        {"id": uuid4().hex[:9], "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in answer.calls
    ]
    if calls and asked.body["model"].startswith("gemini"):
        calls[0]["extra_content"] = {"google": {"thought_signature": signature(calls[0]["id"])}}
    message: Json = {"role": "assistant", "content": answer.text or None} | ({"tool_calls": calls} if calls else {})
    finish = "length" if answer.out_of_tokens else "tool_calls" if calls else "stop"
    prompt, completion = asked.tokens, output_tokens(answer)
    return {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": "chat.completion",
        "created": 0,
        "model": asked.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion},
    }


def stream(asked: Asked, answer: Answer) -> Iterator[str]:
    completion = whole(asked, answer)
    choice, usage = completion.pop("choices")[0], completion.pop("usage")

    def event(**fields: object) -> str:
        return f"data: {json.dumps(completion | {'object': 'chat.completion.chunk'} | fields)}\n\n"

    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": piece} for piece in pieces(answer.thinking)]
    deltas += [{"content": piece} for piece in pieces(answer.text)]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        fragments = pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in fragments]
    for delta in deltas:
        yield event(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
    yield event(choices=[{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}])
    if (asked.body.get("stream_options") or {}).get("include_usage"):
        yield event(choices=[], usage=usage)
    yield "data: [DONE]\n\n"
