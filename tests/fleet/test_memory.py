"""Loading, unloading and queueing, with a real model under two names."""

import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import openai
import pytest
from msgspec.structs import replace

from tests.fleet.processes import eventually, serving
from tests.fleet.test_engines import CAPITAL, ENDLESS, ask, request
from watchbill import fleet as api
from watchbill.fleet.models.store import find_pulled, install, model_folder

SMALL_NODE = {"FLEET_THREADS": 1, "FLEET_CONTEXT": 2048}


@pytest.fixture
def twins(small_model, tmp_path, monkeypatch):
    model = find_pulled(small_model)
    weights = model_folder(model.id) / model.weights
    monkeypatch.setenv("WATCHBILL_CACHE", str(tmp_path / "cache"))
    for name, changes in {"acme/one": {}, "acme/two": {}, "acme/huge": {"kv_bytes_per_token": 10**9}}.items():
        (tmp_path / model.weights).symlink_to(weights)
        install(replace(model, id=name, **changes), [tmp_path / model.weights])


def test_a_model_finishes_its_requests_before_it_makes_room(twins):
    with serving(**SMALL_NODE, FLEET_MEMORY_GB=0.4, FLEET_QUEUE=0) as fleet, ThreadPoolExecutor() as pool:
        stream = ask(fleet, "Tell a story.", model="acme/one", stream=True, **ENDLESS | {"max_tokens": 40})
        second = pool.submit(ask, fleet, CAPITAL, model="acme/two")
        assert list(stream)[-1].choices[0].finish_reason == "length"
        assert "Paris" in second.result().choices[0].message.content
        assert fleet.get("/api/compute/local-status")["loaded_models"] == ["acme/two"]
        assert len(fleet.engines()) == 1

        with pytest.raises(openai.ConflictError, match="400 MB") as refusal:
            ask(fleet, CAPITAL, model="acme/huge")
        assert refusal.value.code == "wont_fit"

        endless = {"model": "acme/two", "stream": True} | ENDLESS
        with ask(fleet, "One.", **endless), ask(fleet, "Two.", **endless), pytest.raises(openai.RateLimitError) as full:
            ask(fleet, CAPITAL, model="acme/two")
        assert (full.value.code, full.value.response.headers["retry-after"]) == ("queue_full", "1")


def test_a_request_that_arrives_as_its_model_unloads_is_answered(small_model):
    with serving(**SMALL_NODE, FLEET_IDLE_SECONDS=0.02) as fleet:
        client = fleet.client()
        for pause in (0.016, 0.02, 0.03):
            answer = client.chat.completions.create(**request("Hi", max_tokens=1))
            assert answer.usage.completion_tokens == 1
            time.sleep(pause)
        assert "Paris" in ask(fleet, CAPITAL).choices[0].message.content
        eventually(lambda: not fleet.engines())


def test_a_benchmark_confirms_the_predicted_memory_and_the_plan_then_uses_it(watchbill, small_model, monkeypatch):
    def placement():
        return api.plan_model(small_model, anyio.run(api.fleet_picture), 4096).placements[0]

    monkeypatch.setenv("WATCHBILL_FLEET_THREADS", "1")
    predicted = placement()
    speed, *others = watchbill("fleet", "bench", "smollm2-135m", "--runs", 1, "--context", 4096, "--json").json
    assert (speed["model_id"], speed["tokens_out"]) == ("smollm2-135m", 64)
    assert [one["metric"] for one in others] == ["prompt_tokens_per_second", "load_seconds"]
    assert sum(one.cost_usd or 0 for one in api.measurements_of_runs([speed["run_id"]])) == speed["cost_usd"] > 0
    assert [system.id for system in api.read_systems()] == [speed["system_id"]]

    measured = placement()
    assert (predicted.memory_bytes.source, measured.memory_bytes.source) == ("estimated", "measured")
    assert predicted.memory_bytes.value == pytest.approx(measured.memory_bytes.value, rel=0.15)
    assert measured.tokens_per_second == api.Figure(speed["value"], "measured")
