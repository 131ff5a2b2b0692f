import re
from itertools import pairwise

import pytest

from tests.agents.conftest import Talk
from watchbill.agents import ModelError, Runtime, Settings
from watchbill.testing import call

pytestmark = pytest.mark.anyio


@pytest.fixture
def small(config, model):
    (config / "bots/default.yaml").write_text("context_window: 4096\nlocal_tools: [file, exec_command]\n")
    model.window = 4096


async def test_the_time_rides_with_the_message_in_the_named_zone(database, model, monkeypatch):
    monkeypatch.setenv("WATCHBILL_TIMEZONE", "Asia/Tokyo")
    model.script.append("Hi.")
    async with Runtime.open(Settings.load()) as runtime:
        await Talk(runtime).say("Hello")
    assert re.search(r"Current time: \d{4}-\d\d-\d\d \d\d:\d\d JST \(\d\d:\d\d UTC\)", model.asked[0].messages[0].text)
    assert "Current time" not in model.asked[0].system


async def test_the_default_bot_is_small_enough_for_a_local_model(talk, model):
    model.script.append("Hi.")
    await talk.say("Hello")
    assert model.asked[0].tools == ["file", "exec_command"]
    assert model.asked[0].tokens < 600


async def test_the_prompt_only_grows_but_for_pruning_in_batches(talk, model, workspace):
    (workspace / "log").write_text("x" * 500)
    for n in range(15):
        model.script += [call("file", operation="read", path="log"), "Read."]
        await talk.say(f"Read {n}.")
    prompts = [asked.body["messages"] for asked in model.asked]
    assert sum(later[: len(earlier)] != earlier for earlier, later in pairwise(prompts)) == 1
    results = [said.text for said in model.asked[-1].messages if said.role == "tool"]
    assert results == ["[Tool result pruned — file: 502 chars]"] * 10 + ["1\t" + "x" * 500] * 5


async def test_a_long_conversation_stays_in_the_window_and_in_the_log(small, talk, model):
    model.otherwise = "Noted. " * 30
    for n in range(40):
        await talk.say(f"Fact {n}. " + "filler " * 60)
    assert model.refusals == []
    assert "left out" in [asked for asked in model.asked if asked.tools][-1].system
    assert len({asked.messages[0].text for asked in model.asked if asked.tools}) < 12, (
        "each cut should last for several turns"
    )
    assert len(await talk.runtime.channels.history(talk.turn.session_id)) == 120


async def test_one_long_turn_stays_in_the_window(small, talk, model):
    model.script += [call("file", operation="write", path=f"{n}", content="word " * 900 * n) for n in range(1, 6)]
    model.script += [call("exec_command", command=f"seq {n}0000") for n in range(1, 8)] + ["Done."]
    assert await talk.say("The task.") == "Done."
    assert model.refusals == []
    assert all(asked.messages[0].text.endswith("The task.") for asked in model.asked)
    assert "70000" in model.asked[-1].messages[-1].text


async def test_an_unknown_window_is_learnt_from_the_providers_refusal(talk, model):
    model.window, model.otherwise = 3000, "Noted."
    for _ in range(20):
        assert await talk.say("filler " * 150) == "Noted."
    assert len(model.refusals) == 1


async def test_a_message_that_cannot_fit_is_refused_and_harms_nothing(small, talk, model):
    model.script += ["Noted.", "Seven."]
    await talk.say("The number is seven.")
    with pytest.raises(ModelError, match=r"needs about [\d,]+ tokens; scripted has room for 3,072"):
        await talk.say("long " * 9000)
    assert await talk.say("Which number?") == "Seven."
    assert model.asked[-1].messages[0].text.endswith("The number is seven.")
