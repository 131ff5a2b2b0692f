"""A local model's speed through the fleet, beside the same llama.cpp server called directly."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import psutil

from bench.fleets import KEY, chat, fleet
from bench.harness import Comparison, alternate, resident_mib
from watchbill.fleet import machine_profile, pull_model
from watchbill.fleet.models.store import model_folder

MODEL = "smollm2-135m"
TOKENS = 200
CONTEXT = 2048

BARE_SERVER = """
import sys, xllamacpp
params = xllamacpp.CommonParams()
params.model.path, params.api_keys, params.verbosity = sys.argv[1], [sys.argv[2]], 1
params.n_ctx = int(sys.argv[3])
params.cpuparams.n_threads = params.cpuparams_batch.n_threads = int(sys.argv[4])
server = xllamacpp.Server(params)
print(server.listening_address.rpartition(":")[2], flush=True)
sys.stdin.read()
"""


def measure(scratch: Path) -> Iterator[Comparison]:
    """The smallest model is the hardest case: its tokens come fastest, so the relay's share of the cores is largest."""
    model = pull_model(MODEL, lambda message, done, total: None)
    for threads in sorted({1, machine_profile().usable_cores}):
        os.environ.update(WATCHBILL_FLEET_CONTEXT=str(CONTEXT), WATCHBILL_FLEET_THREADS=str(threads))
        arguments = model_folder(model.id) / model.weights, KEY, str(CONTEXT), str(threads)
        command = [sys.executable, "-c", BARE_SERVER, *arguments]
        with fleet() as ours, psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bare:
            ports = {"watchbill": ours.http.base_url.port, "llama.cpp directly": int(bare.stdout.readline())}
            for stream in (True, False):
                sides = {name: partial(_tokens_a_second, port, stream) for name, port in ports.items()}
                alternate(sides, 1)
                work = f"{TOKENS} tokens of {MODEL}, {'streamed' if stream else 'whole'}; threads: {threads}"
                mib = dict(zip(ports, map(resident_mib, [ours.process, bare]), strict=True))
                yield Comparison(work, "tokens/s", alternate(sides, 7), 0.95, higher_is_better=True, mib=mib)
            bare.kill()


def _tokens_a_second(port: int, stream: bool) -> float:
    story = [{"role": "user", "content": "Tell a long story."}]
    request = {"model": MODEL, "messages": story, "max_tokens": TOKENS, "ignore_eos": True, "temperature": 0}
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        return TOKENS / chat(connection, request | {"stream": stream})
