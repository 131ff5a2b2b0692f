"""A hub model's byte-level BPE tokenizer, in the terms of GGUF."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from gguf import GGUFWriter, SpecialVocab, TokenType

_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

# llama.cpp knows each way of splitting text by a name. Under a wrong one a model loads, and then reads badly.
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_LLAMA_3_WORDS, "ByteLevel"): "llama-bpe",
    (_LLAMA_3_WORDS.replace("{1,3}", ""), "ByteLevel"): "qwen2",
}


class _AddedToken(msgspec.Struct):
    id: int
    content: str
    special: bool = False


class _Model(msgspec.Struct):
    vocab: dict[str, int]


class _Tokenizer(msgspec.Struct):
    model: _Model
    added_tokens: list[_AddedToken] = []
    pre_tokenizer: dict[str, Any] | None = None


@dataclass(frozen=True)
class Vocabulary:
    folder: Path
    splitter: str
    tokens: dict[int, tuple[str, TokenType]]

    def add_to(self, writer: GGUFWriter, size: int) -> None:
        """Write `size` tokens: a model may have more embeddings than its tokenizer has words."""
        tokens = [self.tokens.get(number, (f"[PAD{number}]", TokenType.UNUSED)) for number in range(size)]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self.splitter)
        writer.add_token_list([text for text, _ in tokens])
        writer.add_token_types([kind for _, kind in tokens])
        SpecialVocab(self.folder, load_merges=True, n_vocab=size).add_to_gguf(writer, quiet=True)


def read_vocabulary(folder: Path) -> Vocabulary:
    """Raises `ValueError` for a tokenizer that llama.cpp would not follow exactly."""
    tokenizer = msgspec.json.decode((folder / "tokenizer.json").read_bytes(), type=_Tokenizer)
    splitter = _SPLITTERS.get(_steps(tokenizer.pre_tokenizer or {}))
    if splitter is None:
        raise ValueError("its tokenizer is not one of the byte-level kinds of GPT-2, Llama 3, Qwen 2 and SmolLM")
    tokens = {number: (text, TokenType.NORMAL) for text, number in tokenizer.model.vocab.items()}
    for added in tokenizer.added_tokens:
        tokens[added.id] = (added.content, TokenType.CONTROL if added.special else TokenType.USER_DEFINED)
    return Vocabulary(folder, splitter, tokens)


def _steps(pre_tokenizer: dict[str, Any]) -> tuple[str, ...]:
    """Each step of the splitting, by its pattern where it has one, else by its type."""
    steps = pre_tokenizer.get("pretokenizers", [pre_tokenizer])
    return tuple(step.get("pattern", {}).get("Regex") or step.get("type") for step in steps)
