import socket

import pytest

from tests.agents.conftest import Talk
from watchbill.agents import ModelError, Runtime, Settings
from watchbill.testing import Answer, ScriptedModel, call

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["openai", "anthropic"])
def protocol(request):
    return request.param


async def test_a_turn_streams_runs_its_tools_and_counts_tokens(talk, model, workspace):
    (workspace / "tide.txt").write_text("high at noon\n")
    both = call("file", operation="read", path="tide.txt").calls + call("file", operation="list", path=".").calls
    model.script += [Answer("Looking.", both, thinking="The file will say."), "It is high at noon, café ☕."]

    assert await talk.say("When is the tide?", model="claude-sonnet-4-6") == "It is high at noon, café ☕."

    assert (
        "".join(event["delta"] for event in await talk.events("text_delta")) == "Looking.It is high at noon, café ☕."
    )
    assert "".join(event["delta"] for event in await talk.events("thinking")) == "The file will say."
    assert [said.role for said in model.asked[1].messages] == ["user", "assistant", "tool", "tool"]
    assert model.asked[1].messages[2].text == "1\thigh at noon"
    last = talk.transcript()[-2]
    assert (last["usage"]["input"], last["usage"]["output"]) == (model.asked[1].tokens, 6)
    assert last["cost_usd"] == pytest.approx((model.asked[1].tokens * 3 + 6 * 15) / 1e6)


async def test_signed_reasoning_goes_back(talk, model):
    model.script += [Answer(calls=call("file", operation="list", path=".").calls, thinking="Hmm."), "Empty."]
    await talk.say("Look.")
    assert "Hmm." in str(model.asked[1].body)


async def test_an_unknown_price_is_null(talk, model):
    model.script.append("Hi.")
    await talk.say("Hello", model="nobody-sells-this")
    assert talk.transcript()[-2]["cost_usd"] is None


@pytest.mark.parametrize(
    "fault",
    [
        Answer("Overloaded", status=529),
        Answer("Slow down", status=429, retry_after=0.02),
        Answer("x" * 90, broken=True),
    ],
    ids=["overloaded", "rate limit", "cut stream"],
)
async def test_passing_faults_are_tried_again(talk, model, fault):
    model.script += [fault, "Whole."]
    assert await talk.say("Hello") == "Whole."
    [retry] = await talk.events("llm_retry")
    assert (fault.retry_after or 0.005) <= retry["wait_seconds"] <= (fault.retry_after or 0.01)


async def test_a_wrong_key_names_its_variable_and_the_conversation_goes_on(talk, model, protocol):
    right, model.key = model.key, "another"
    with pytest.raises(ModelError, match=f"refused the key.\nCheck {protocol.upper()}_API_KEY") as raised:
        await talk.say("One")
    assert right not in str(raised.value)
    model.key, model.script = right, ["Back."]
    assert await talk.say("Two") == "Back."
    assert [said.role for said in model.asked[0].messages] == ["user", "assistant", "user"]


async def test_an_unreachable_provider_names_its_address(database, model, protocol, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv(f"{protocol.upper()}_BASE_URL", url)
        async with Runtime.open(Settings.load()) as runtime:
            with pytest.raises(ModelError, match=f"{url} cannot be reached.*\n.*{protocol.upper()}_BASE_URL"):
                await Talk(runtime).say("Hello")


async def test_a_hung_provider_times_out(database, model, monkeypatch):
    monkeypatch.setenv("WATCHBILL_LLM_TIMEOUT", "0.2")
    monkeypatch.setenv("WATCHBILL_LLM_MAX_RETRIES", "0")
    model.script.append(Answer("Late.", seconds=600))
    async with Runtime.open(Settings.load()) as runtime:
        with pytest.raises(ModelError, match="did not answer in time"):
            await Talk(runtime).say("Hello")


async def test_bad_calls_go_back_to_the_model_and_never_run(talk, model, workspace):
    cut = Answer(calls=call("file", operation="write", path="half.txt", content="ha").calls, out_of_tokens=True)
    model.script += [call("file", '{"operation": "wri'), call("teleport"), call("file", operation="fold"), cut, "Oh."]
    assert await talk.say("Try.") == "Oh."
    results = [said.text for said in model.asked[-1].messages if said.role == "tool"]
    for result, cause in zip(
        results, ["not a JSON object", "no tool 'teleport'", "path: Field", "cut off"], strict=True
    ):
        assert cause in result
    assert list(workspace.iterdir()) == []


async def test_text_that_postgres_refuses_is_replaced(talk, model):
    model.script += [Answer(""), "nul \0 half \ud83d"]
    assert await talk.say("nul \0 half \ud83d") == ""
    assert await talk.say("Again") == "nul \ufffd half \ufffd"


async def test_a_conversation_moves_between_providers(database, model, protocol, monkeypatch):
    with ScriptedModel(["Second."]) as gateway:
        monkeypatch.setenv("LITELLM_BASE_URL", f"{gateway.url}/v1")
        model.script += [call("file", operation="list", path="."), "First."]
        async with Runtime.open(Settings.load()) as runtime:
            assert await Talk(runtime).say("One", provider_id=protocol) == "First."
            assert await Talk(runtime).say("Two") == "Second."
    assert gateway.asked[0].body["model"] == "scripted"


@pytest.mark.parametrize("protocol", ["openai"])
async def test_reasoning_is_switched_off_for_models_that_take_tools_no_other_way(talk, model):
    advice = "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
    model.otherwise = lambda asked: "Fine." if asked.body.get("reasoning_effort") else Answer(advice, status=400)
    assert [await talk.say("One"), await talk.say("Two"), len(model.asked)] == ["Fine.", "Fine.", 3]
