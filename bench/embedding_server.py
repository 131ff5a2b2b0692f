"""A provider's `/embeddings` on loopback. A text's vector is the sum of one random vector for each of its words."""

import json
import re
import threading
import zlib
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

import numpy as np


@cache
def _word_vector(word: str, dimensions: int) -> np.ndarray:
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(dimensions, np.float32)


class EmbeddingServer(ThreadingHTTPServer):
    def __init__(self, dimensions: int = 384) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.dimensions = dimensions
        self.texts: list[str] = []
        """All that it was asked to embed."""
        self.synonyms: dict[str, str] = {}
        self.most_chars = 10_000
        self.instead: tuple[int, object] | None = None
        """A status and a body to answer with."""
        self.answering = threading.Event()
        """Clear it, and requests hang."""
        self.answering.set()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.answering.set()
        self.shutdown()
        self.server_close()

    def vector(self, text: str) -> np.ndarray:
        words = {self.synonyms.get(word, word) for word in re.findall(r"\w+", text.lower())} or {""}
        return np.sum([_word_vector(word, self.dimensions) for word in words], axis=0)

    def handle_error(self, *_: object) -> None:
        """A client that stopped waiting is expected."""


class _Handler(BaseHTTPRequestHandler):
    server: EmbeddingServer

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.server.texts += texts
        self.server.answering.wait()
        data = [{"index": index, "embedding": self.server.vector(text).tolist()} for index, text in enumerate(texts)]
        status, answer = self.server.instead or (200, {"data": data[::-1]})
        if max(map(len, texts)) > self.server.most_chars:
            status, answer = 400, {"error": {"message": "This model's maximum context length is 256 tokens."}}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
