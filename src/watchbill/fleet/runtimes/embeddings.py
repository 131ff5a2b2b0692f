"""The built-in embedding model, behind OpenAI's route."""

import asyncio
import base64
from typing import Annotated, Literal

import msgspec

from watchbill.base.embedder import DIMENSIONS, MODEL_ID, WINDOW, load_embedder
from watchbill.fleet.errors import FleetError, PromptTooLongError
from watchbill.fleet.runtimes.call import Call

RUNTIME = "onnx"

_Text = Annotated[str, msgspec.Meta(min_length=1)]


class _Request(msgspec.Struct):
    input: _Text | Annotated[list[_Text], msgspec.Meta(min_length=1, max_length=2048)]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None


async def embed(call: Call) -> bytes:
    """One text at a time, so that a client that leaves stops the work."""
    try:
        request = msgspec.convert(call.fields, _Request)
    except msgspec.ValidationError as error:
        raise FleetError(f"{MODEL_ID} embeds a text or a list of texts: {error}.") from error
    if request.dimensions not in (None, DIMENSIONS):
        raise FleetError(f"The vectors of {MODEL_ID} have {DIMENSIONS} dimensions, and cannot be shortened.")
    embedder = await asyncio.to_thread(load_embedder)
    data, tokens = [], 0
    for index, text in enumerate([request.input] if isinstance(request.input, str) else request.input):
        result = await asyncio.to_thread(embedder.embed, [text])
        if result.cut:
            raise PromptTooLongError(f"Input {index} exceeds the context size ({WINDOW} tokens).", "Split it.")
        vector = result.vectors[0].astype("<f4")
        encoded = (
            base64.b64encode(vector.tobytes()).decode() if request.encoding_format == "base64" else vector.tolist()
        )
        data.append({"object": "embedding", "index": index, "embedding": encoded})
        tokens += result.tokens
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return msgspec.json.encode({"object": "list", "data": data, "model": MODEL_ID, "usage": usage})
