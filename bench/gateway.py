"""The latency that the fleet's route adds in front of a scripted server, beside LiteLLM's proxy."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from bench.fleets import KEY, chat, fleet
from bench.harness import BIN, Comparison, alternate, python_peer, resident_mib
from bench.stage import serving
from watchbill.testing import ScriptedModel

LITELLM = "litellm[proxy]==1.108.22"
REQUESTS = 60
ANSWER = "The parser is split in two, and its tests pass. " * 5
SHORT = [{"role": "user", "content": "Hello"}]
LONG = [{"role": role, "content": ANSWER * 4} for _ in range(50) for role in ("user", "assistant")] + SHORT
WORK = {
    "a short request": {"messages": SHORT},
    "a stream of 50 events": {"messages": SHORT, "stream": True},
    "a request of 100 kB": {"messages": LONG},
}


def measure(scratch: Path) -> Iterator[Comparison]:
    os.environ.update(WATCHBILL_FLEET_API_KEY=KEY, LITELLM_MASTER_KEY=KEY, LITELLM_LOCAL_MODEL_COST_MAP="True")
    with ScriptedModel(otherwise=ANSWER) as model:
        subprocess.run([BIN / "watchbill", "fleet", "attach", "bench", model.url], check=True, capture_output=True)
        route = {"model": "openai/scripted", "api_base": f"{model.url}/v1", "api_key": KEY}
        config = scratch / "litellm.yaml"
        config.write_text(json.dumps({"model_list": [{"model_name": "scripted", "litellm_params": route}]}))
        litellm = python_peer(LITELLM) / "litellm", "--config", config, "--host", "127.0.0.1", "--port"
        with fleet() as ours, serving(lambda port: [*litellm, port], "/health/liveliness") as theirs:
            direct, servers = int(model.url.rpartition(":")[2]), {"watchbill": ours, "LiteLLM": theirs}
            ports = {name: server.http.base_url.port for name, server in servers.items()}
            for work, request in WORK.items():
                sides = {name: partial(_added_ms, port, direct, request) for name, port in ports.items()}
                samples = alternate(sides, 5)
                mib = {name: resident_mib(server.process) for name, server in servers.items()}
                yield Comparison(f"Latency added to {work}", "ms", samples, 0.25, mib=mib)


def _added_ms(port: int, direct: int, request: dict[str, object]) -> float:
    return _median_ms(port, request) - _median_ms(direct, request)


def _median_ms(port: int, request: dict[str, object]) -> float:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        return 1000 * median(chat(connection, request | {"model": "scripted"}) for _ in range(REQUESTS))
