"""A model hub on loopback, and tiny models to put on it."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np

COMMIT = "c0ffee".ljust(40, "0")
CONFIG = {
    "model_type": "llama",
    "vocab_size": 8,
    "hidden_size": 64,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}
TOKENIZER = {
    "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    "added_tokens": [{"id": 3, "content": "<end>", "special": True}],
    "pre_tokenizer": {"type": "ByteLevel"},
}


def safetensors(tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        offsets = [len(data), len(data) + values.nbytes]
        kind = {"float32": "F32", "float16": "F16", "uint16": "BF16"}[values.dtype.name]
        header[name] = {"dtype": kind, "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def llama_repo(*shards, tokenizer=TOKENIZER, **config):
    shards = shards or [{"model.embed_tokens.weight": np.ones((8, 64), np.float32)}]
    files = {f"model-{number}.safetensors": safetensors(shard) for number, shard in enumerate(shards)}
    return files | {
        "config.json": json.dumps(CONFIG | config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
    }


def gguf_file(folder, context=40_000):
    """A well-formed header and some weights, which is all that a pull looks at."""
    writer = gguf.GGUFWriter(folder / "made.gguf", "llama")
    writer.add_context_length(context)
    writer.add_tensor("filler", np.random.default_rng(0).random(100_000, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return (folder / "made.gguf").read_bytes()


class Hub(ThreadingHTTPServer):
    """Refuses every repository that is not in `repos`. `deliver` may change the bytes of a download."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        self.downloads = []
        self.honours_ranges = True
        self.busy_for = 0
        self.deliver = lambda data: [data]
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        repo, name = re.match(r"(?:/api/models)?/([^/]+/[^/?]+)(?:/resolve/[^/]+/([^?]+))?", self.path).groups()
        files = self.server.repos.get(repo)
        if files is None:
            self._head(403, 0)
        elif name is None:
            body = json.dumps({"id": repo, "sha": COMMIT, "siblings": [{"rfilename": one} for one in files]}).encode()
            self._head(200, len(body))
            self.wfile.write(body)
        elif self.command == "HEAD":
            self._head(200, len(files[name]), ETag=hashlib.sha256(files[name]).hexdigest())
        elif not self.path.endswith("?signed"):
            self._head(302, 0, Location=f"{self.path}?signed")
        elif self.server.busy_for:
            self.server.busy_for -= 1
            self._head(503, 0)
        else:
            self._download(name, files[name])

    do_HEAD = do_GET

    def _download(self, name, data):
        start = int(re.search(r"\d+", self.headers["Range"])[0]) if self.server.honours_ranges else 0
        self.server.downloads.append((name, start))
        self._head(206 if self.server.honours_ranges else 200, len(data) - start)
        for piece in self.server.deliver(data[start:]):
            self.wfile.write(piece)

    def _head(self, status, length, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
