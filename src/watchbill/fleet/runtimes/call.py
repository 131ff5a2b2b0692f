"""One request for a model's work, on its way through the fleet."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from watchbill.fleet.placement.picture import Kind, Offer

RUN_ID_HEADER = "X-Run-Id"
RunId = Annotated[str, msgspec.Meta(pattern=r"^[!-~]{1,128}$(?!\n)")]
NODE_HEADER = "X-Node-Key-Id"
PATHS: dict[Kind, str] = {"text": "/chat/completions", "embedding": "/embeddings"}

_TOKEN = re.compile(r"[A-Za-z]{1,7}|[!-/:-@\[-`{-~]{1,2}|\s{2,8}|\S")
"""Cuts a little finer than real tokenizers do, so that an estimate errs on the long side."""
_INLINE_FILE = re.compile(r'"url":"data:[^"]*')
"""An image takes some hundred tokens, however many bytes it has."""
_LONGEST_SAMPLE = 1_000_000


@dataclass(frozen=True)
class Call:
    kind: Kind
    fields: dict[str, Any]
    """OpenAI's request."""
    run_id: str

    @property
    def model(self) -> str:
        return str(self.fields["model"])

    @property
    def path(self) -> str:
        return PATHS[self.kind]

    def body_for(self, offer: Offer) -> bytes:
        """With the model's name as its server knows it."""
        return msgspec.json.encode(self.fields | {"model": offer.model})

    def estimated_tokens(self) -> int:
        """Of the prompt, for where its model's tokenizer is out of reach."""
        prompt = [self.fields.get(name) for name in ("messages", "tools", "input")]
        text = _INLINE_FILE.sub("", msgspec.json.encode(list(filter(None, prompt))).decode())
        sample = text[:_LONGEST_SAMPLE]
        return _TOKEN.subn("", sample)[1] * len(text) // len(sample)
