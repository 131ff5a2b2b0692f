import numpy as np
import pytest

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
