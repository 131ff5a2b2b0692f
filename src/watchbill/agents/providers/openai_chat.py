"""OpenAI's chat completions, as OpenAI, LiteLLM, vLLM, Ollama and llama.cpp speak them."""

from dataclasses import dataclass, field
from uuid import uuid4

from watchbill.agents.messages import AssistantMessage, Spoken, ToolCall, ToolResult, UserMessage
from watchbill.agents.providers.model import Emit, Model, ModelError, Prompt
from watchbill.agents.providers.provider import NO_TEXT, Chunks, Json, Provider
from watchbill.base.text import storable
from watchbill.base.tokens import Tokens

OPENAI_URL = "https://api.openai.com/v1"


@dataclass
class OpenAIChat(Provider):
    sdk_name = "openai"
    client_name = "AsyncOpenAI"
    path = "/chat/completions"

    _tools_need_no_reasoning: set[str] = field(default_factory=set, init=False)

    async def complete(self, model: Model, prompt: Prompt, run_id: str, emit: Emit) -> AssistantMessage:
        """On this route, OpenAI's models from GPT-5.6 on take tools only with reasoning switched off, and say so."""
        try:
            return await super().complete(model, prompt, run_id, emit)
        except ModelError as error:
            if "reasoning_effort to 'none'" not in error.cause:
                raise
            self._tools_need_no_reasoning.add(model.name)
            return await super().complete(model, prompt, run_id, emit)

    def body(self, model: Model, prompt: Prompt) -> Json:
        body: Json = {
            "model": model.name,
            "messages": [{"role": "system", "content": prompt.system}, *map(_wire, prompt.messages)],
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if prompt.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in prompt.tools]
            if not prompt.allow_tools:
                body["tool_choice"] = "none"
            if model.name in self._tools_need_no_reasoning:
                body["reasoning_effort"] = "none"
        if model.max_tokens:
            # OpenAI's reasoning models refuse the old name, and many other servers know no other.
            body["max_completion_tokens" if self.url == OPENAI_URL else "max_tokens"] = model.answer_tokens
        if model.temperature is not None:
            body["temperature"] = model.temperature
        return body

    async def read(self, chunks: Chunks, emit: Emit) -> AssistantMessage | None:
        text: list[str] = []
        calls = _Calls()
        usage = finish_reason = None
        async for chunk in chunks:
            usage = chunk.get("usage") or usage
            for choice in chunk.get("choices") or ():
                finish_reason = choice.get("finish_reason") or finish_reason
                delta = choice.get("delta") or {}
                if piece := delta.get("content") or delta.get("refusal"):
                    text.append(piece)
                    emit("text_delta", delta=storable(piece))
                if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                    emit("thinking", delta=storable(thought))
                for fragment in delta.get("tool_calls") or ():
                    calls.add(fragment)
        if not finish_reason:
            return None
        return AssistantMessage(
            "".join(text).strip(), calls.whole(), usage=usage and _tokens(usage), cut_off=finish_reason == "length"
        )

    async def models(self) -> list[str]:
        client = await self.client()
        with self.errors_explained():
            return [model["id"] for model in (await client.get("/models", cast_to=object))["data"]]


class _Calls:
    """Streamed fragments of tool calls. Some servers give every call index 0, so a new id also starts a new call."""

    def __init__(self) -> None:
        self._calls: list[ToolCall] = []
        self._open: dict[int | None, ToolCall] = {}

    def add(self, fragment: Json) -> None:
        call = self._open.get(fragment.get("index"))
        if call is None or (fragment.get("id") or call.id) != call.id:
            call = self._open[fragment.get("index")] = ToolCall(fragment.get("id") or "", "", "")
            self._calls.append(call)
        function = fragment.get("function") or {}
        call.name = call.name or function.get("name") or ""
        call.arguments += function.get("arguments") or ""

    def whole(self) -> list[ToolCall]:
        for call in self._calls:
            call.id = call.id or f"call_{uuid4().hex[:24]}"
        return self._calls


def _wire(message: Spoken) -> Json:
    if isinstance(message, UserMessage):
        return {"role": "user", "content": message.for_model}
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.output}
    if not message.calls:
        return {"role": "assistant", "content": message.text or NO_TEXT}
    # Servers that parse the history fail on arguments that are not JSON.
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments if call.parsed() else "{}"},
        }
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls}


def _tokens(usage: Json) -> Tokens:
    details = usage.get("prompt_tokens_details") or {}
    read = details.get("cached_tokens") or 0
    written = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0
    uncached = max(0, (usage.get("prompt_tokens") or 0) - read - written)
    return Tokens(uncached, usage.get("completion_tokens") or 0, read, written)
