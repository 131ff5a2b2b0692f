"""What serving and planning need from a GGUF file's header. It is read once, since that takes seconds."""

import re
import time
from pathlib import Path
from typing import Annotated, Any

import gguf
import msgspec

from watchbill.fleet.models.store import PulledModel

_BYTES_A_VALUE = 2
_LONGEST_EMBEDDED_TEXT = 2048
"""A text is embedded in one batch, whose working memory grows with the square of its length."""

_Size = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class _Reader(gguf.GGUFReader):
    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        """The library reads nothing past a file's end, and would do so as many billion times as an array claims."""
        values = super()._get(offset, dtype, count, override_order)
        if len(values) < count:
            raise ValueError("its GGUF file ends early")
        return values


class _Architecture(msgspec.Struct, frozen=True):
    """The keys under the architecture's name, less `attention.` or `rope.`."""

    context_length: _Size = 0
    block_count: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 0
    embedding_length: _Size = 0
    pooling_type: int = 0
    head_count: _Size | list[_Size] = 0
    head_count_kv: _Size | list[_Size] = 0
    key_length: _Size = 0
    value_length: _Size = 0
    key_length_mla: _Size = 0
    kv_lora_rank: _Size = 0
    dimension_count: _Size = 0

    def cached_values(self) -> int:
        """For each token. Layers with a sliding window keep fewer, so for those models this is an upper bound."""
        if self.key_length_mla:  # Latent attention caches one vector, in place of keys and values.
            return self.block_count * (self.kv_lora_rank + self.dimension_count)
        size = self.embedding_length // max([1, *self._by_layer(self.head_count)])
        heads = sum(self._by_layer(self.head_count_kv or self.head_count))
        return heads * ((self.key_length or size) + (self.value_length or size))

    def _by_layer(self, counts: int | list[int]) -> list[int]:
        return counts if isinstance(counts, list) else [counts] * self.block_count


def describe(model_id: str, commit: str, paths: list[Path]) -> PulledModel:
    """Raises `ValueError` for what is no language model."""
    fields = _Reader(paths[0]).fields

    def value(name: str) -> Any:
        return fields[name].contents() if name in fields else None

    own = re.compile(rf"{re.escape(str(value('general.architecture')))}\.(?:attention\.|rope\.)?(\w+)")
    given = {found[1]: value(name) for name in fields if (found := own.fullmatch(name))}
    architecture = msgspec.convert(given, _Architecture)
    if not (context := architecture.context_length):
        raise ValueError(f"{paths[0].name} is not a language model")
    precisions = {kind.value: kind.name.partition("_")[2].lower() for kind in gguf.LlamaFileType}
    return PulledModel(
        version=1,
        id=model_id,
        revision=commit,
        weights=paths[0].name,
        size_bytes=sum(path.stat().st_size for path in paths),
        trained_context=min(context, _LONGEST_EMBEDDED_TEXT) if architecture.pooling_type else context,
        kv_bytes_per_token=architecture.cached_values() * _BYTES_A_VALUE,
        kind="embedding" if architecture.pooling_type else "text",
        quantisation=precisions.get(value("general.file_type")),
        chat_template=msgspec.convert(value("tokenizer.chat_template") or "", str),
        pulled_at=int(time.time()),
    )
