import shutil
from functools import partial

import numpy as np
import pytest

from tests.fleet.hub import Hub
from watchbill.base import home, hub
from watchbill.base.embedder import DIMENSIONS, load_embedder


def test_vectors_are_of_unit_length_and_near_for_like_meanings():
    vectors = load_embedder().embed(["a dog barks", "the puppy is yapping", "quarterly tax return"]).vectors
    assert vectors.shape == (3, DIMENSIONS)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3


def test_a_vector_does_not_depend_on_the_texts_beside_it():
    alone = load_embedder().embed(["hello world"])
    assert alone.tokens == 4
    assert (load_embedder().embed(["something else, and longer", "hello world"]).vectors[1] == alone.vectors[0]).all()


def test_any_text_can_be_embedded():
    embedded = load_embedder().embed(["", "\0\ud83d", "word " * 1_000_000])
    assert np.isfinite(embedded.vectors).all()
    assert embedded.tokens < 400
    assert load_embedder().embed([]).vectors.shape == (0, DIMENSIONS)


def test_a_damaged_file_is_fetched_again(tmp_path, monkeypatch):
    expected = load_embedder().embed(["hello"]).vectors
    (whole,) = shutil.copytree(home.cache() / "embedder", tmp_path / "embedder").glob("*/tokenizer.json")
    files = {"tokenizer.json": whole.read_bytes()}
    whole.write_bytes(files["tokenizer.json"][:1000])
    monkeypatch.setenv("WATCHBILL_CACHE", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Hub() as server:
        server.repos["Xenova/all-MiniLM-L6-v2"] = files
        monkeypatch.setattr(hub, "hf_hub_url", partial(hub.hf_hub_url, endpoint=server.url))
        assert (load_embedder().embed(["hello"]).vectors == expected).all()
        server.shutdown()
    assert server.downloads == [("tokenizer.json", 0)]
