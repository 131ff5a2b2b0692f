"""A Llama-architecture model, written as GGUF with 8-bit weights."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import gguf
import msgspec
import numpy as np
from gguf import GGMLQuantizationType as Precision

from watchbill.fleet.convert.safetensors import Floats, Tensor, read_tensors
from watchbill.fleet.convert.vocabulary import read_vocabulary

_Count = Annotated[int, msgspec.Meta(gt=0, le=2**21)]
"""Several times the largest vocabulary. Some of these size a loop, so none may be absurd."""
_Q8_BLOCK = gguf.GGML_QUANT_SIZES[Precision.Q8_0][0]


class _Rope(msgspec.Struct):
    rope_type: Literal["default", "llama3"]
    rope_theta: float | None = None
    factor: float = 8.0
    low_freq_factor: float = 1.0
    high_freq_factor: float = 4.0
    original_max_position_embeddings: int = 8192


class _Architecture(msgspec.Struct):
    model_type: str


class _Config(msgspec.Struct):
    """The `config.json` of a model that we can convert. Any other fails to decode, and names the field."""

    vocab_size: _Count
    hidden_size: _Count
    intermediate_size: _Count
    num_hidden_layers: Annotated[int, msgspec.Meta(gt=0, le=1000)]
    num_attention_heads: _Count
    max_position_embeddings: Annotated[int, msgspec.Meta(gt=0, lt=2**31)]
    num_key_value_heads: _Count | None = None
    head_dim: _Count | None = None
    hidden_act: Literal["silu"] = "silu"
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10_000.0
    rope: _Rope | None = msgspec.field(default=None, name="rope_parameters")
    rope_scaling: _Rope | None = None

    def __post_init__(self) -> None:
        self.rope = self.rope or self.rope_scaling
        self.rope_theta = (self.rope and self.rope.rope_theta) or self.rope_theta

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads


@dataclass(frozen=True)
class _Output:
    name: str
    shape: tuple[int, ...]
    slices: Iterator[Floats]
    source_bytes: int = 0

    @property
    def precision(self) -> Precision:
        if len(self.shape) == 1:
            return Precision.F32
        return Precision.F16 if self.shape[-1] % _Q8_BLOCK else Precision.Q8_0


class LlamaModel:
    """A hub folder. Making one needs only the small files, so that a refusal comes before the weights are fetched."""

    def __init__(self, folder: Path) -> None:
        config = (folder / "config.json").read_bytes()
        if (architecture := msgspec.json.decode(config, type=_Architecture).model_type) != "llama":
            raise ValueError(f"its architecture is {architecture}, and only Llama's safetensors are converted")
        self._config = msgspec.json.decode(config, type=_Config)
        self._vocabulary = read_vocabulary(folder)

    def write_gguf(self, weights: list[Path], target: Path, advance: Callable[[int], None]) -> None:
        """`advance` hears of the bytes of `weights` that are done, a tensor at a time."""
        outputs = [*self._rope_factors(), *self._weights(weights)]
        writer = self._write_header(target, outputs)
        with target.open("ab") as file:
            for output in outputs:
                writer.write_padding(file, file.tell())
                for values in output.slices:
                    file.write(gguf.quantize(values, output.precision).tobytes())
                advance(output.source_bytes)
            writer.write_padding(file, file.tell())

    def _write_header(self, target: Path, outputs: list[_Output]) -> gguf.GGUFWriter:
        config, writer = self._config, gguf.GGUFWriter(target, "llama")
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_vocab_size(config.vocab_size)
        writer.add_block_count(config.num_hidden_layers)
        writer.add_context_length(config.max_position_embeddings)
        writer.add_embedding_length(config.hidden_size)
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_head_count(config.num_attention_heads)
        writer.add_head_count_kv(config.num_key_value_heads or config.num_attention_heads)
        writer.add_key_length(config.head_size)
        writer.add_value_length(config.head_size)
        writer.add_rope_dimension_count(config.head_size)
        writer.add_rope_freq_base(config.rope_theta)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        self._vocabulary.add_to(writer, config.vocab_size)
        for output in outputs:
            size = math.prod(gguf.quant_shape_to_byte_shape(output.shape, output.precision))
            writer.add_tensor_info(output.name, output.shape, np.dtype(np.float32), size, output.precision)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        writer.close()
        return writer

    def _weights(self, files: list[Path]) -> Iterator[_Output]:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self._config.num_hidden_layers)
        for tensor in (tensor for file in files for tensor in read_tensors(file)):
            if tensor.name.endswith("rotary_emb.inv_freq"):
                continue  # Older checkpoints store these, and llama.cpp computes them.
            name = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise ValueError(f"the Llama architecture has no tensor {tensor.name!r}")
            rotated = ".attn_q." in name or ".attn_k." in name
            slices = self._interleaved(tensor) if rotated else tensor.slices(self._config.head_size)
            yield _Output(name, tensor.shape, slices, tensor.stored_bytes)

    def _interleaved(self, tensor: Tensor) -> Iterator[Floats]:
        """The hub's layout rotates the two halves of a head against each other; llama.cpp rotates neighbours."""
        size = self._config.head_size
        columns = tensor.shape[1] if len(tensor.shape) > 1 else 1
        for values in tensor.slices(size):
            yield values.reshape(-1, 2, size // 2, columns).swapaxes(1, 2).reshape(values.shape)

    def _rope_factors(self) -> Iterator[_Output]:
        """Llama 3.1 and later slow their long waves by a factor, keep the short ones, and blend those between."""
        rope, size = self._config.rope, self._config.head_size
        if rope and rope.rope_type == "llama3":
            wavelengths = 2 * math.pi * self._config.rope_theta ** (np.arange(0, size, 2) / size)
            turns = rope.original_max_position_embeddings / wavelengths
            kept = np.clip((turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor), 0, 1)
            factors = (1 / ((1 - kept) / rope.factor + kept)).astype(np.float32)
            yield _Output("rope_freqs.weight", factors.shape, iter([factors]))
