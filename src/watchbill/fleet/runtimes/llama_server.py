"""The child process that holds one model: llama.cpp's server, which has no way to stop but to end the process.

It reads its `Launch` as one line on stdin, answers with its address on stdout, and ends when stdin closes. The
kernel closes that pipe however the fleet dies, so an engine never outlives it.
"""

import os
import sys
import threading

import msgspec


class Launch(msgspec.Struct, frozen=True):
    model: str
    weights: str
    context_window: int
    slots: int
    threads: int
    embedding: bool
    chat_template: str
    key: str


def main() -> None:
    launch = msgspec.json.decode(sys.stdin.buffer.readline(), type=Launch)
    watch = threading.Thread(target=_end_with_the_fleet, daemon=True)
    watch.start()
    answer = os.dup(1)
    os.dup2(2, 1)  # Whatever llama.cpp prints belongs in the log.
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = launch.weights
    params.model_alias = {launch.model}
    params.api_keys = [launch.key]
    params.chat_template = launch.chat_template
    params.n_ctx = launch.context_window * launch.slots  # In a shared cache, one long prompt would fail them all.
    params.n_parallel = launch.slots
    params.n_gpu_layers = -1  # As many as the cards have room for.
    params.embedding = launch.embedding
    if launch.embedding:
        params.n_ubatch = launch.context_window  # A text is embedded in one batch.
    params.n_batch = params.n_ubatch  # A cancelled prompt is noticed between batches, and larger ones are no faster.
    params.cache_ram_mib = 0  # Each slot keeps its last prompt. A further cache would grow beyond the plan.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = launch.threads
    params.ui = False
    params.endpoint_slots = True  # It shows the fleet whether the engine has hung.
    params.verbosity = 1  # Errors only: warnings may quote a prompt or a reply.
    server = xllamacpp.Server(params)
    os.write(answer, f"{server.listening_address}\n".encode())
    watch.join()


def _end_with_the_fleet() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    main()
