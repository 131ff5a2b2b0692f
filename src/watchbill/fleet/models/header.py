"""What serving and planning need from a GGUF file's header. It is read once, since that takes seconds."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf

from watchbill.fleet.models.store import PulledModel

_BYTES_A_VALUE = 2
_LONGEST_EMBEDDED_TEXT = 2048
"""A text is embedded in one batch, whose working memory grows with the square of its length."""


def describe(model_id: str, commit: str, paths: list[Path]) -> PulledModel:
    """Raises `ValueError` for what is no language model."""
    fields = gguf.GGUFReader(paths[0]).fields

    def value(name: str) -> Any:
        return fields[name].contents() if name in fields else None

    def setting(name: str) -> Any:
        return value(f"{value('general.architecture')}.{name}")

    if not (context := setting("context_length")):
        raise ValueError(f"{paths[0].name} is not a language model")
    embeds = bool(setting("pooling_type"))
    precisions = {kind.value: kind.name.partition("_")[2].lower() for kind in gguf.LlamaFileType}
    return PulledModel(
        version=1,
        id=model_id,
        revision=commit,
        weights=paths[0].name,
        size_bytes=sum(path.stat().st_size for path in paths),
        trained_context=min(context, _LONGEST_EMBEDDED_TEXT) if embeds else context,
        kv_bytes_per_token=_cached_values(setting) * _BYTES_A_VALUE,
        kind="embedding" if embeds else "text",
        quantisation=precisions.get(value("general.file_type")),
        chat_template=value("tokenizer.chat_template") or "",
        pulled_at=int(time.time()),
    )


def _cached_values(setting: Callable[[str], Any]) -> int:
    """For each token. Layers with a sliding window keep fewer, so for those models this is an upper bound."""
    layers: int = setting("block_count") or 0
    if setting("attention.key_length_mla"):  # Latent attention caches one vector, in place of keys and values.
        return layers * int(setting("attention.kv_lora_rank") + setting("rope.dimension_count"))

    def for_each_layer(counts: int | list[int] | None) -> list[int]:
        return counts if isinstance(counts, list) else [counts or 0] * layers

    heads = for_each_layer(setting("attention.head_count"))
    cached_heads = for_each_layer(setting("attention.head_count_kv") or heads)
    size = (setting("embedding_length") or 0) // max([1, *heads])
    key, value = setting("attention.key_length") or size, setting("attention.value_length") or size
    return sum(cached_heads) * int(key + value)
