import struct

import gguf
import numpy as np
import pytest

from tests.fleet.hub import llama_repo, safetensors
from watchbill.fleet.convert.llama import LlamaModel
from watchbill.fleet.convert.safetensors import read_tensors
from watchbill.fleet.models.header import describe

LAYER = "model.layers.0"


def convert(folder, *shards, **config):
    for name, data in llama_repo(*shards, **config).items():
        (folder / name).write_bytes(data)
    LlamaModel(folder).write_gguf(sorted(folder.glob("*.safetensors")), folder / "out.gguf", lambda done: None)
    reader = gguf.GGUFReader(folder / "out.gguf")
    return reader.fields, {one.name: gguf.dequantize(one.data, one.tensor_type) for one in reader.tensors}


def test_every_number_type_and_shard_keeps_its_values(tmp_path):
    values = np.random.default_rng(1).uniform(-1, 1, (40, 64)).astype(np.float32)
    bf16 = (values.view(np.uint32) >> 16).astype(np.uint16)
    _, tensors = convert(
        tmp_path,
        {f"{LAYER}.mlp.up_proj.weight": bf16, f"{LAYER}.mlp.gate_proj.weight": values.astype(np.float16)},
        {f"{LAYER}.mlp.down_proj.weight": values[:3, :47].copy(), "model.norm.weight": values[0]},
    )
    np.testing.assert_allclose(tensors["blk.0.ffn_up.weight"], values, atol=0.01)
    np.testing.assert_allclose(tensors["blk.0.ffn_gate.weight"], values, atol=0.01)
    np.testing.assert_allclose(tensors["blk.0.ffn_down.weight"], values[:3, :47], atol=0.001)
    np.testing.assert_array_equal(tensors["output_norm.weight"], values[0])


def test_the_rows_of_each_query_and_key_head_are_interleaved(tmp_path):
    numbers = np.arange(32, dtype=np.float32)
    rows = np.tile(numbers[:, None], 64)
    attention = f"{LAYER}.self_attn"
    _, tensors = convert(
        tmp_path,
        {f"{attention}.k_proj.weight": rows, f"{attention}.q_proj.bias": numbers, f"{attention}.v_proj.weight": rows},
    )
    head = [0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15]
    interleaved = head + [16 + row for row in head]
    assert tensors["blk.0.attn_k.weight"][:, 0].round().tolist() == interleaved
    assert tensors["blk.0.attn_q.bias"].tolist() == interleaved
    assert tensors["blk.0.attn_v.weight"][:, 0].round().tolist() == numbers.tolist()


def test_the_vocabulary_is_padded_to_the_embeddings(tmp_path):
    fields, _ = convert(tmp_path)
    assert fields["tokenizer.ggml.tokens"].contents()[:5] == ["a", "b", "ab", "<end>", "[PAD4]"]
    assert fields["tokenizer.ggml.token_type"].contents() == [1, 1, 1, 3, 5, 5, 5, 5]
    assert fields["tokenizer.ggml.merges"].contents() == ["a b"]
    assert fields["tokenizer.ggml.pre"].contents() == "gpt-2"


def test_llama_3_slows_only_its_long_waves(tmp_path):
    fields, tensors = convert(tmp_path, rope_parameters={"rope_type": "llama3", "factor": 32, "rope_theta": 500_000})
    factors = tensors["rope_freqs.weight"].tolist()
    assert (factors[:4], factors[5:]) == ([1] * 4, [32] * 3)
    assert 1 < factors[4] < 32
    assert fields["llama.rope.freq_base"].contents() == 500_000


def test_a_tensor_that_would_be_lost_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no tensor 'adapter"):
        convert(tmp_path, {"adapter.weight": np.ones(4, np.float32)})


@pytest.mark.parametrize(("good", "bad"), [(b"[2, 4]", b"[4, 4]"), (b"[2, 4]", b"[0, 4]"), (b"[0, 32]", b"[8, 40]")])
def test_a_tensor_that_is_not_where_its_header_says_is_refused(tmp_path, good, bad):
    (tmp_path / "file").write_bytes(safetensors({"a": np.ones((2, 4), np.float32)}).replace(good, bad))
    with pytest.raises(ValueError, match=r"does not hold the tensor 'a'|shape"):
        read_tensors(tmp_path / "file")


def test_sizes_that_would_take_for_ever_are_refused(tmp_path):
    with pytest.raises(ValueError, match="vocab_size"):
        convert(tmp_path, vocab_size=10**9)
    endless_array = struct.pack("<4sIQQQcIIQ", b"GGUF", 3, 0, 1, 1, b"a", 9, 0, 2**60)
    (tmp_path / "file").write_bytes(endless_array)
    with pytest.raises(ValueError, match="ends early"):
        describe("acme/skiff", "main", [tmp_path / "file"])
