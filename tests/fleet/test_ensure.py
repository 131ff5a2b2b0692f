import json
import subprocess
import sys
import threading

import pytest

from tests.fleet.hub import gguf_file, llama_repo
from tests.fleet.processes import eventually, serving
from watchbill import fleet
from watchbill.base.errors import WatchbillError
from watchbill.fleet.models.starters import starters

BEST, SECOND = "unsloth/Qwen3-4B-Instruct-2507-GGUF", "unsloth/Qwen3-1.7B-GGUF"
LAST = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

ENSURE = """
import asyncio, json, sys
from watchbill import fleet

async def main():
    def report(*heard):
        print(json.dumps(heard))
        if "cancel" in sys.argv:
            pulling.cancel()

    pulling = asyncio.create_task(fleet.ensure_model(None, report))
    model = await pulling
    print(json.dumps([model.id, model.context_window]))

asyncio.run(main())
"""


def ensure_starter(*args):
    """In a process of its own, which takes the test's hub."""
    result = subprocess.run([sys.executable, "-c", ENSURE, *args], capture_output=True, text=True, timeout=120)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


@pytest.mark.anyio
async def test_each_refused_starter_is_announced_and_the_next_is_taken(hub):
    hub.repos[LAST] = llama_repo()
    (first, second, *bars, model), _ = ensure_starter()

    assert first == [f"The hub refused {BEST} (HTTP 403 Forbidden). Trying {SECOND} instead.", 0, 0]
    assert second[0].endswith(f"Trying {LAST} instead.")
    size = sum(map(len, hub.repos[LAST].values()))
    assert [size, size] in [numbers for message, *numbers in bars if message.startswith("Downloading")]
    assert bars[-1][0] == f"Converting {LAST}"
    assert model == [LAST, 512]

    assert await fleet.ensure_model(None, pytest.fail) == fleet.ServedModel(LAST, 512)
    assert await fleet.ensure_model("smollm2-1.7b", pytest.fail) == fleet.ServedModel(LAST, 512)


def test_when_every_starter_is_refused_the_error_names_them(hub):
    assert f"refused every starter model: {BEST}, {SECOND}, {LAST}" in ensure_starter()[1]


@pytest.mark.anyio
async def test_the_window_is_that_of_the_fleet_that_runs(hub, tmp_path):
    hub.repos[BEST] = {starters()[0].files[0]: gguf_file(tmp_path)}
    assert ensure_starter()[0][-1] == [BEST, 16_384]
    with serving(FLEET_CONTEXT=2048):
        assert (await fleet.ensure_model(None, pytest.fail)).context_window == 2048


def test_cancelling_stops_the_download(hub, tmp_path):
    client_left = threading.Event()

    def trickle(data):
        try:
            for start in range(len(data)):
                yield data[start : start + 1]
                client_left.wait(0.01)
        finally:
            client_left.set()

    hub.deliver = trickle
    hub.repos[BEST] = {starters()[0].files[0]: gguf_file(tmp_path)}
    assert "CancelledError" in ensure_starter("cancel")[1]
    eventually(client_left.is_set)


@pytest.mark.anyio
async def test_a_machine_that_fits_no_starter_downloads_nothing(cache, monkeypatch):
    monkeypatch.setenv("WATCHBILL_FLEET_MEMORY_GB", "1")
    with pytest.raises(WatchbillError, match=r"No starter model fits the 1\.0 GB"):
        await fleet.ensure_model(None, pytest.fail)


def test_the_api_that_commands_use_imports_nothing_heavy():
    code = "import sys; from watchbill.fleet import ensure_model, local_fleet; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"aiohttp", "gguf", "huggingface_hub", "numpy", "starlette", "xllamacpp"} & set(loaded)


def test_a_node_that_is_alone_lists_its_models_without_an_http_library():
    code = "import asyncio, sys; from watchbill import fleet; asyncio.run(fleet.fleet_picture()); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"aiohttp", "starlette", "uvicorn"} & set(loaded)
