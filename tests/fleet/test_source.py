import pytest
from hypothesis import given
from hypothesis import strategies as st

from watchbill.base.errors import NotFoundError
from watchbill.fleet.models.source import parse_source, select_files
from watchbill.fleet.models.store import model_folder

SHARDS = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]
FILES = ["m-BF16.gguf", "m-F16.gguf", "m-UD-Q4_K_M.gguf", "m-Q4_K_M.gguf", "mmproj-F16.gguf", *SHARDS[::-1]]


@pytest.mark.parametrize(
    ("name", "files", "weights"),
    [
        ("a/m", FILES, ["m-Q4_K_M.gguf"]),
        ("a/m:f16", FILES, ["m-F16.gguf"]),
        ("a/m:UD-Q4_K_M", FILES, ["m-UD-Q4_K_M.gguf"]),
        (" hf.co/a/m:Q8_0\n", FILES, SHARDS),
        ("a/m", ["odd.gguf", "model.safetensors", "config.json", "tokenizer.json"], ["odd.gguf"]),
        (
            "a/m",
            ["model.safetensors", "consolidated.safetensors", "config.json", "tokenizer.json"],
            ["model.safetensors"],
        ),
        ("qwen3-1.7b", ["Qwen3-1.7B-Q4_K_M.gguf", "x-Q4_K_M.gguf"], ["Qwen3-1.7B-Q4_K_M.gguf"]),
    ],
)
def test_one_set_of_weights_is_chosen(name, files, weights):
    assert select_files(parse_source(name), files).weights == weights


def test_a_missing_quantisation_lists_those_there_are():
    with pytest.raises(NotFoundError, match="BF16, F16, Q4_K_M, Q8_0"):
        select_files(parse_source("a/m:Q2_K"), FILES)


@given(st.from_regex(r"[a./\\:\x00-]{0,4}/[a./\\:\x00-]{0,6}", fullmatch=True))
def test_no_name_leads_out_of_the_folder_of_models(name):
    source = parse_source(name)
    assert source is None or model_folder(source.model_id).resolve().parent.name == "models"
