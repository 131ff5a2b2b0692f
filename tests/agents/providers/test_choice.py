"""Which provider answers, and what happens when it does not."""

import asyncio
import socket

import psycopg
import pytest

from tests.agents.conftest import Talk
from tests.agents.providers.conftest import definition
from watchbill.agents import Model, ModelError, OpenAICompatible, ProviderDefinition, Runtime, Seams, Settings
from watchbill.testing import Answer, ScriptedModel, call

pytestmark = pytest.mark.anyio

DOWN = Answer("Down", status=500)


@pytest.fixture
def provider_type():
    return "openai-compatible"


@pytest.fixture
def spare():
    with ScriptedModel(otherwise="Spare.") as server:
        yield server
    assert server.refusals == []


@pytest.mark.parametrize(
    ("name", "suffix"), [("OPENAI", "/v1/"), ("LITELLM", "/v1/chat/completions"), ("ANTHROPIC", "/v1")]
)
async def test_a_wrong_key_names_its_variable_and_the_conversation_goes_on(database, model, monkeypatch, name, suffix):
    monkeypatch.setenv(f"{name}_BASE_URL", model.url + suffix)
    monkeypatch.setenv(f"{name}_API_KEY", "sk-not-the-right-key")
    async with Runtime.open(Settings.load()) as runtime:
        with pytest.raises(ModelError, match=f"refused the key.\nCheck {name}_API_KEY") as raised:
            await Talk(runtime).say("One", fallback_models=[{"model": "other"}])
        assert "sk-not" not in str(raised.value)
        model.key, model.script = "", ["Back."]
        assert await Talk(runtime).say("Two") == "Back."
    assert [said.role for said in model.asked[0].messages] == ["user", "assistant", "user"]


async def test_bedrock_is_set_up_by_settings_with_a_key_of_its_own(database, model, monkeypatch):
    for name, value in {"REGION": "eu-west-1", "BASE_URL": model.url, "API_KEY": model.key}.items():
        monkeypatch.setenv(f"WATCHBILL_BEDROCK_{name}", value)
    model.script.append("Hello.")
    async with Runtime.open(Settings.load()) as runtime:
        assert await Talk(runtime).say("Hi") == "Hello."
    assert model.asked[0].headers["authorization"] == f"Bearer {model.key}"


@pytest.mark.parametrize("settings", [{"LLM_TIMEOUT": 0.5, "LLM_MAX_RETRIES": 0}])
async def test_a_provider_that_hangs_is_named(talk, model):
    model.script.append(Answer("Late.", seconds=600))
    with pytest.raises(ModelError, match="did not answer in time"):
        await talk.say("Hello")


async def test_a_provider_that_is_gone_or_busy_for_long_is_named(talk, model, api):
    model.script.append(Answer("Slow down", status=429, retry_after=7200))
    with pytest.raises(ModelError, match=r"Slow down.\nTry again in 7,200 seconds"):
        await talk.say("Hello")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        await api.put("/admin/providers/main", json={"base_url": url})
        with pytest.raises(ModelError, match=f"{url} cannot be reached.*\n.*base_url"):
            await talk.say("Hello")


async def test_a_provider_is_added_tested_and_switched_off_at_run_time(talk, model, spare, api, database):
    spare.key = "sk-spare-0123456789"
    added = await api.post("/admin/providers", json=definition("anthropic-compatible", spare, id="b", models=["big"]))
    assert (added.status_code, added.json()["provider_type"]) == (201, "anthropic-compatible")
    assert "refused the key" in (await api.post("/admin/providers/b/test")).json()["message"]
    await api.put("/admin/providers/b", json={"api_key": spare.key})
    tested = (await api.post("/admin/providers/b/test")).json()
    assert tested == {"ok": True, "message": "m answered.", "models": ["scripted"]}
    with psycopg.connect(database) as connection:
        stored = connection.execute("SELECT string_agg(body::text, '') FROM watchbill.definitions").fetchone()[0]
    assert spare.key not in stored + (await api.get("/admin/providers")).text

    model.script += [call("file", operation="list", path="."), "Main."]
    assert await talk.say("One") == "Main."
    assert await talk.say("Two", model="big") == await talk.say("Three", provider_id="b") == "Spare."
    await api.put("/admin/providers/b", json={"is_enabled": False})
    for provider_id, cause in [("b", "switched off"), ("mian", "Did you mean 'main'")]:
        with pytest.raises(ModelError, match=cause):
            await talk.say("Four", provider_id=provider_id)
    for url, cause in [("", "base_url is needed"), ("localhost:1", "must begin with"), ("http://[bad", "Invalid")]:
        refused = await api.post("/admin/providers", json={"id": "c", "provider_type": "litellm", "base_url": url})
        assert (refused.status_code, cause in refused.text) == (400, True)


@pytest.mark.parametrize("settings", [{"LLM_MAX_RETRIES": 1, "LLM_FALLBACK_MODEL": "last"}])
async def test_fallbacks_are_tried_in_order_and_a_failed_model_cools_down_everywhere(talk, model, spare, files):
    await talk.runtime.catalogue.create(ProviderDefinition, definition("anthropic", spare, id="b"))
    fallbacks = "[{model: x, provider_id: gone}, small, {model: big, provider_id: b}]"
    files({"bots/default.yaml": f"model_provider_id: main\nfallback_models: {fallbacks}"})
    model.script += [DOWN, DOWN, Answer("litellm.BadRequestError: no", status=500)]
    async with Runtime.open(Settings.load()) as other:
        assert await talk.say("One") == "Spare."
        assert [asked.body["model"] for asked in model.asked] == ["m", "m", "small"]
        assert [event["to_model"] for event in await talk.events("llm_fallback")] == ["small", "big"]
        assert (await talk.events("fallback"))[0].items() >= {"original_model": "m", "fallback_model": "big"}.items()
        assert "'gone' is not set up" in (await talk.events("warning"))[0]["message"]

        elsewhere = Talk(other)
        assert (await elsewhere.say("Two"), len(model.asked)) == ("Spare.", 3)
        assert (await elsewhere.events("llm_cooldown_skip"))[0]["using"] == "big"

    spare.otherwise, model.otherwise = DOWN, lambda asked: "Recovered." if asked.body["model"] == "m" else DOWN
    assert await talk.say("Three") == "Recovered."
    model.otherwise = DOWN
    with pytest.raises(ModelError, match="failed too"):
        await talk.say("Four")


async def test_the_fleet_answers_only_if_it_is_named_or_nothing_else_is_set_up(database, model, spare):
    fleet = OpenAICompatible(ProviderDefinition(**definition("openai-compatible", spare, id="fleet")), 10)

    class Local(Seams):
        async def local_model(self, turn, name, params):
            return Model(fleet, name or "starter", 8192, params)

    async with Runtime.open(Settings.load(), Local()) as runtime:
        talk = Talk(runtime)
        assert await talk.say("One") == "Spare."
        await runtime.catalogue.create(ProviderDefinition, definition("openai-responses", model))
        model.script += ["Main.", Answer("No", status=400)]
        assert await talk.say("Two") == "Main."
        assert await talk.say("Three", provider_id="fleet") == "Spare."
        assert await talk.say("Four", fallback_models=[{"model": "", "provider_id": "fleet"}]) == "Spare."
    await fleet.close()


async def test_a_turn_that_waits_for_a_providers_limit_can_be_cancelled(talk, model, api):
    await api.put("/admin/providers/main", json={"rpm_limit": 1})
    model.script.append("First.")
    await talk.say("One")
    turn = await talk.send("Two")
    async with asyncio.timeout(30):
        async for events in turn.events():
            if waits := [event for event in events if event["type"] == "rate_limit_wait"]:
                assert (waits[0]["provider_id"], 0 < waits[0]["wait_seconds"] <= 60) == ("main", True)
                await talk.runtime.cancel(turn.channel.id)
    assert (len(await talk.events("cancelled")), len(model.asked)) == (1, 1)


async def test_ollamas_address_and_placeholder_key_are_taken_as_people_give_them(talk, spare):
    await talk.runtime.catalogue.create(ProviderDefinition, definition("ollama", spare, id="home", api_key="ollama"))
    spare.script.append("I run on ollama.")
    assert await talk.say("Where?", provider_id="home", model="claude-sonnet-4-6") == "I run on ollama."
    assert talk.transcript()[-2]["cost_usd"] is None
