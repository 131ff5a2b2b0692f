"""OpenAI's Responses API. Nothing is stored there: reasoning comes back encrypted, and is sent again."""

from collections.abc import Iterator

from watchbill.agents.messages import AssistantMessage, Spoken, ToolCall, ToolResult, UserMessage
from watchbill.agents.providers.failures import StreamError
from watchbill.agents.providers.model import NO_TEXT, Json, Model, Prompt
from watchbill.agents.providers.openai_chat import function_of, tokens_of
from watchbill.agents.providers.provider import Chunks, Wire
from watchbill.agents.providers.speech import Speech

_FEWEST_TOKENS = 16


def _body(model: Model, prompt: Prompt) -> Json:
    items = [item for message in prompt.messages for item in _items(message, prompt)]
    body: Json = {"model": model.name, "instructions": prompt.system, "input": items, "stream": True, "store": False}
    if prompt.tools:
        # Strict is the default here, and would make every optional argument a required one.
        body["tools"] = [
            {
                "type": "function",
                "name": t.name,
                "description": t.description,
                "parameters": t.parameters,
                "strict": False,
            }
            for t in prompt.tools
        ]
        if not prompt.allow_tools:
            body["tool_choice"] = "none"
    if prompt.cache_key:
        body["prompt_cache_key"] = prompt.cache_key
    params = model.params
    if params.max_tokens:
        body["max_output_tokens"] = max(model.answer_tokens, _FEWEST_TOKENS)
    if params.reasoning_effort:
        body["reasoning"] = {"effort": params.reasoning_effort, "summary": "auto"}
    if params.temperature is not None:
        body["temperature"] = params.temperature
    return body


def _items(message: Spoken, prompt: Prompt) -> Iterator[Json]:
    def content(text: str) -> str | list[Json]:
        images = [{"type": "input_image", "image_url": image.url} for image in prompt.shown(message)]
        return [{"type": "input_text", "text": text}, *images] if images else text

    if isinstance(message, UserMessage):
        yield {"role": "user", "content": content(message.for_model)}
    elif isinstance(message, ToolResult):
        yield {"type": "function_call_output", "call_id": message.call_id, "output": content(message.output)}
    else:
        yield from (item for item in message.reasoning if item["type"] == "reasoning")
        if message.text or not message.calls:
            phase = next(({"phase": item["phase"]} for item in message.reasoning if item["type"] == "phase"), {})
            yield {"role": "assistant", "content": message.text or NO_TEXT, **phase}
        yield from ({"type": "function_call", "call_id": call.id, **function_of(call)} for call in message.calls)


async def _read(chunks: Chunks, speech: Speech) -> AssistantMessage | None:
    answer, ended, spoken = AssistantMessage(""), False, False
    async for event in chunks:
        match event["type"]:
            case "response.output_text.delta" | "response.refusal.delta":
                speech.say(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                speech.think(event["delta"])
            case "response.output_item.added" if event["item"]["type"] == "message":
                speech.say("\n\n" if spoken else "")
                spoken = True
            case "response.output_item.done":
                _take(answer, event["item"])
            case "response.completed" | "response.incomplete":
                usage, ended = event["response"].get("usage"), True
                answer.usage = tokens_of(usage, "input_tokens", "output_tokens") if usage else None
                answer.cut_off = event["type"] == "response.incomplete"
            case "response.failed" | "error":
                raise StreamError(event.get("response", event).get("error") or event)
    return answer if ended else None


def _take(answer: AssistantMessage, item: Json) -> None:
    if item["type"] == "function_call":
        answer.calls.append(ToolCall(item["call_id"], item["name"], item["arguments"]))
    elif item["type"] == "reasoning" and item.get("encrypted_content"):
        answer.reasoning.append({key: item[key] for key in ("type", "id", "summary", "encrypted_content")})
    elif item.get("phase"):
        answer.reasoning.append({"type": "phase", "phase": item["phase"]})


def _as_chunks(response: Json) -> Iterator[Json]:
    for item in response["output"]:
        for part in item["content"] if item["type"] == "message" else ():
            yield {"type": "response.output_text.delta", "delta": part.get("text") or part.get("refusal", "")}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": f"response.{response.get('status', 'completed')}", "response": response}


RESPONSES = Wire("/responses", _body, _read, _as_chunks)
