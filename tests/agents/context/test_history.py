import asyncio
import json

import pytest

from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio

SUMMARY = json.dumps({"title": "Small talk", "summary": "Nothing much.", "tags": ["chat"]})


def conversation(model):
    return [asked for asked in model.asked if not asked.system.startswith("Summarise")]


async def settled(talk):
    """Wait for what happens after a turn."""
    while holds := list(talk.runtime.keeper.holds.values()):
        await asyncio.wait([hold.task for hold in holds])


async def test_500_turns_stay_in_an_8k_window_and_turn_3_can_be_looked_up(files, talk, model):
    def answer(asked):
        last = asked.messages[-1]
        if asked.system.startswith("Summarise"):
            return SUMMARY
        if last.text.endswith("combination?"):
            return call("read_conversation_history", section="search:What is the combination of the safe?")
        if last.text.endswith("0. Look around."):
            return call("file", operation="list", path=".")
        return last.text if "4711" in last.text and last.role == "tool" else "I see. " * 10

    files({"bots/default.yaml": "context_window: 8192\nlocal_tools: [file]"})
    model.window, model.otherwise = 8192, answer
    for n in range(1, 501):
        await talk.say("The safe's combination is 4711." if n == 3 else f"{'Some more words. ' * 20}{n}. Look around.")
    await settled(talk)
    assert "combination is 4711" in await talk.say("What was the combination?")
    assert model.refusals == []
    assert "Small talk" in conversation(model)[-1].system

    channel = await talk.runtime.channels.find(client_id="test")
    window = await talk.runtime.channels.window(channel.active_session_id, from_archive=True)
    sections = await talk.runtime.sections.newest(channel.id, 1000)
    texts = [await talk.runtime.sections.text(channel.id, section.sequence) for section in sections]
    assert all(text.startswith("[USER]") for text in texts)
    in_prompt = sum(type(entry.message).__name__ == "UserMessage" for entry in window.entries)
    assert sum(text.count("[USER]") for text in texts) + in_prompt == 501


async def test_compaction_follows_its_interval_and_survives_a_failed_summary(files, talk, model, use, channel):
    files({"bots/default.yaml": "compaction_interval: 9\ncompaction_keep_turns: 1\ncompaction_model: cheap"})
    await channel(compaction_interval=3)
    model.otherwise = lambda asked: Answer("No", status=400) if asked.body["model"] == "cheap" else "Noted."
    for word in ("Alpha", "Bravo", "Charlie"):
        await talk.say(word)
    await settled(talk)
    await channel(compaction_interval=None)
    assert await use("read_conversation_history", section=1) == "\n".join(
        f"[USER]: {word}\n[ASSISTANT]: Noted." for word in ("Alpha", "Bravo")
    )
    assert model.asked[-1].messages[0].text.endswith("Charlie")
    assert "#1 Alpha" in model.asked[-1].system
    assert "auto-truncated" in await use("read_conversation_history", section="index")


async def test_compaction_can_be_switched_off_or_asked_for(files, talk, model, channel, api):
    files({"bots/default.yaml": "context_compaction: false\ncompaction_interval: 2\ncompaction_keep_turns: 1"})
    model.otherwise = lambda asked: SUMMARY
    for n in range(4):
        await talk.say(f"Turn {n}")
    await settled(talk)
    assert len(model.asked) == 4
    route = f"/channels/{(await channel(context_compaction=True)).id}"
    assert (await api.post(f"{route}/compact")).json()["title"] == "Small talk"
    assert [section["message_count"] for section in (await api.get(f"/admin{route}/sections")).json()] == [6]
    assert (await api.post(f"{route}/compact")).json()["status"] == "nothing_to_compact"


async def test_memory_is_flushed_when_turns_are_archived(files, talk, model, channel):
    files({"bots/default.yaml": "memory_scheme: workspace-files"})
    await channel(memory_flush_enabled=True, compaction_interval=2, compaction_keep_turns=1)
    model.otherwise = "Noted."
    await talk.say("My boat is the Heron.")
    await talk.say("Thanks.")
    await settled(talk)
    [flush] = model.asked[-1].messages
    assert ("memory files" in flush.text, "Heron" in flush.text, "file" in model.asked[-1].tools) == (True, True, True)


@pytest.mark.parametrize(("summary", "shown"), [("It counts.", "It counts."), (Answer("No", status=400), "3000\\n")])
async def test_a_long_result_is_summarised_and_stays_whole_in_the_log(files, talk, model, summary, shown):
    def fetch(asked):
        return call("read_conversation_history", section=f"tool:{asked.messages[-1].call_ids[0]}")

    files(
        {"bots/default.yaml": "context_window: 8192\nlocal_tools: [exec_command]\ntool_result_config: {threshold: 500}"}
    )
    model.script += [call("exec_command", command="seq 3000"), summary, fetch, "Done."]
    await talk.say("Count.")
    assert shown in model.asked[2].messages[-1].text
    assert "read_conversation_history" in model.asked[2].tools
    assert "Read on with offset" in model.asked[3].messages[-1].text
    assert "900\n901" in model.asked[3].messages[-1].text
