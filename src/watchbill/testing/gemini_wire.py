"""Google's Gemini API, from the server's side. Calls have no ids there, so a result names its call's tool."""

import json
from collections.abc import Iterator

from watchbill.testing.rules import RefusalError
from watchbill.testing.script import Answer, Asked, Json, Said, output_tokens, pieces, text_of


def read(body: Json) -> Asked:
    messages = [said for content in body["contents"] for said in _said(content)]
    tools = [tool["name"] for group in body.get("tools") or () for tool in group.get("functionDeclarations", ())]
    return Asked(body, text_of(body.get("systemInstruction", {}).get("parts")), messages, tools)


def _said(content: Json) -> list[Said]:
    parts = content["parts"]
    if content["role"] not in ("user", "model") or not parts:
        raise RefusalError("A content has the role 'user' or 'model', and some parts.")
    if content["role"] == "model":
        calls = [part["functionCall"]["name"] for part in parts if "functionCall" in part]
        return [Said("assistant", text_of(parts), calls)]
    results = [part["functionResponse"] for part in parts if "functionResponse" in part]
    said = [Said("tool", "\n".join(map(str, result["response"].values())), [result["name"]]) for result in results]
    return said + [Said("user", text_of(parts))] * (len(results) < len(parts))


def too_long(tokens: int, window: int) -> str:
    return f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."


def error(status: int, message: str) -> Json:
    return {"error": {"code": status, "message": message}}


def whole(asked: Asked, answer: Answer) -> Json:
    parts: list[Json] = [{"text": answer.text}] if answer.text else []
    parts += [{"functionCall": {"name": call.name, "args": json.loads(call.arguments)}} for call in answer.calls]
    finish = "MAX_TOKENS" if answer.out_of_tokens else "STOP"
    prompt, completion = asked.tokens, output_tokens(answer)
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {
            "promptTokenCount": prompt,
            "candidatesTokenCount": completion,
            "totalTokenCount": prompt + completion,
        },
        "modelVersion": asked.body["model"],
    }


def stream(asked: Asked, answer: Answer) -> Iterator[str]:
    last = whole(asked, answer)
    content = last["candidates"][0]["content"]
    content["parts"] = [part for part in content["parts"] if "text" not in part] or [{"text": ""}]
    texts = [{"candidates": [{"content": content | {"parts": [{"text": piece}]}}]} for piece in pieces(answer.text)]
    for chunk in [*texts, last]:
        yield f"data: {json.dumps(chunk)}\n\n"
