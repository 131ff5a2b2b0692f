"""What Ollama would get wrong without a word: it drops the start of a long prompt, and ignores a limit's newer name."""

from dataclasses import replace

import msgspec

from watchbill.fleet.errors import PromptTooLongError
from watchbill.fleet.runtimes.call import Call
from watchbill.fleet.runtimes.upstream import Upstream


class _Loaded(msgspec.Struct):
    name: str
    context_length: int = 4096


class _Processes(msgspec.Struct):
    models: list[_Loaded]


async def prepare(upstream: Upstream, model: str, call: Call) -> Call:
    if call.kind != "text":
        return call
    if not (window := await _window(root := upstream.root(), model)):
        await root.ask("/api/generate", dict, {"model": model, "stream": False}, seconds=None)  # Loads it.
        window = await _window(root, model)
    if window and (tokens := call.estimated_tokens()) > window:
        raise PromptTooLongError(
            f"The request (about {tokens:,} tokens) exceeds the context size ({window} tokens), and would be cut.",
            "Shorten it, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH.",
        )
    limit = call.fields.get("max_completion_tokens")
    return replace(call, fields=call.fields | {"max_tokens": limit}) if limit else call


async def _window(root: Upstream, model: str) -> int | None:
    """Ollama tells it only while the model is loaded."""
    loaded = await root.ask("/api/ps", _Processes, seconds=5)
    return next((one.context_length for one in loaded.models if one.name == model), None)
