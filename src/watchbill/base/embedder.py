"""The local embedding model: all-MiniLM-L6-v2 in 8 bits, on the CPU. docs/retrieval.md has the evaluation."""

import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from watchbill.base import home
from watchbill.base.errors import WatchbillError
from watchbill.base.files import locked
from watchbill.base.text import storable

if TYPE_CHECKING:  # The fleet's commands need only the model's name, and should not wait for numpy.
    import numpy as np
    from numpy.typing import NDArray

MODEL_ID = "all-MiniLM-L6-v2"
DIMENSIONS = 384
WINDOW = 384

_REPO = "Xenova/all-MiniLM-L6-v2"
_COMMIT = "751bff37182d3f1213fa05d7196b954e230abad9"  # Stored vectors are comparable only with the same weights.
_WEIGHTS = "onnx/model_quantized.onnx"
_TOKENIZER = "tokenizer.json"
_SHA256 = {
    _TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    _WEIGHTS: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}
_MOST_CHARS = WINDOW * 20

_loaded: dict[Path, "Embedder"] = {}
_loading = threading.Lock()


@dataclass(frozen=True)
class Embedded:
    vectors: "NDArray[np.float32]"
    """One row of unit length for each text."""
    tokens: int
    cut: bool
    """Whether some text filled the window, so that its end may have been left out."""


class Embedder:
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import.
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=WINDOW)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = max(1, min(4, (os.cpu_count() or 1) // 2))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(folder / _WEIGHTS, options, ["CPUExecutionProvider"])

    def embed(self, texts: Sequence[str]) -> Embedded:
        """Embed the start of each text, as far as the model's window goes. Blocks, and is safe in any thread.

        Texts run one by one: in a batch they would share a quantisation scale, and so change each other's vectors.
        """
        import numpy as np

        vectors = np.empty((len(texts), DIMENSIONS), np.float32)
        tokens, cut = 0, False
        for row, text in enumerate(texts):
            ids = np.array([self._tokenizer.encode(storable(text[:_MOST_CHARS])).ids], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vectors[row] = self._session.run(None, inputs)[0][0].mean(axis=0)
            tokens += ids.size
            cut = cut or ids.size == WINDOW or len(text) > _MOST_CHARS
        return Embedded(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), tokens, cut)


def load_embedder(on_bytes: Callable[[int], None] = lambda done: None) -> Embedder:
    """The process's embedder. The first call on a machine downloads 24 MB, which `on_bytes` may stop by raising."""
    folder = home.cache() / "embedder" / _COMMIT
    with _loading:
        if folder not in _loaded:
            if not find_spec("onnxruntime"):
                cause = "The local embedding model needs onnxruntime, which is not installed."
                raise WatchbillError(cause, "Use a Python for which it has a wheel, or a provider's model.")
            for name in _SHA256:
                _fetch(folder, name, on_bytes)
            try:
                _loaded[folder] = Embedder(folder)
            except Exception as error:  # onnxruntime's errors have no narrower base.
                raise WatchbillError(f"The embedding model cannot be loaded: {error}") from error
        return _loaded[folder]


def _fetch(folder: Path, name: str, on_bytes: Callable[[int], None]) -> None:
    """A damaged file is replaced. A whole one needs no lock, so the cache may be read-only."""
    path = folder / name

    def is_whole() -> bool:
        return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == _SHA256[name]

    if not is_whole():
        from watchbill.base.hub import HubRepo, download

        with locked(folder / "lock"):
            if not is_whole():
                path.unlink(missing_ok=True)
                download(HubRepo(_REPO, _COMMIT, [name]).file(name), path, on_bytes)
