"""Each step, by the request that the model receives."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from watchbill.agents import Template
from watchbill.testing import call

pytestmark = pytest.mark.anyio

SKILLS = {
    "skills/tides.md": "---\nname: Tide tables\ndescription: When the water is high.\n---\nHigh water is at noon.",
    "skills/knots.md": "# Bowline\nA bowline makes a loop that holds.\n\n"
    "# Anchors\nLet out five times the depth in chain.",
    "skills/mooring_rules.md": "Never moor at the fuel pier.",
}


def order(text, *parts):
    return [part for _, part in sorted((text.index(part), part) for part in parts)] == list(parts)


async def test_the_prompts_come_in_order_and_the_message_last(files, sent, channel, workspace):
    files(
        {
            "prompts/base.md": 'You are {bot_name}.{unknown} Keep {"json": 1} and {{this}}.',
            "bots/default.yaml": "name: Mate\nsystem_prompt: Own.",
        }
    )
    await channel(channel_prompt="Inline.")
    asked = await sent("The question", preamble="A preamble.")
    assert asked.system == 'You are Mate. Keep {"json": 1} and {this}.\n\nOwn.\n\nInline.'
    assert order(asked.messages[-1].text, "Current time", "A preamble.", "The question")

    files({workspace / "prompt.md": "From a file.", "bots/default.yaml": "base_prompt: no\nsystem_prompt: Own."})
    await channel(channel_prompt_workspace_file_path="/workspace/prompt.md")
    assert (await sent()).system == "Own.\n\nFrom a file."


async def test_a_channel_narrows_tools_and_skills_and_chooses_the_model(files, sent, channel):
    bot = "model: bots\nlocal_tools: [file, exec_command]\nskills: [{id: tides, mode: Pinned}, knots]"
    files(SKILLS | {"bots/default.yaml": bot})
    await channel(
        local_tools_disabled=["file"],
        skills_disabled=["knots"],
        skills_extra=[{"id": "mooring_rules", "mode": "pinned"}],
    )
    asked = await sent()
    assert (asked.tools, asked.body["model"]) == (["exec_command"], "bots")
    assert order(asked.system, "High water", "fuel pier")
    assert "knots" not in asked.system

    override = [{"id": "knots", "mode": "pinned"}, "mooring_rules"]
    await channel(local_tools_override=["file", "search_memory"], skills_override=override, model_override="channels")
    asked = await sent()
    assert (asked.tools, asked.body["model"]) == (["file"], "channels")
    assert [part in asked.system for part in ("A bowline", "High water", "fuel pier")] == [True, False, False]
    assert (await sent(model="requests")).body["model"] == "requests"


async def test_a_shared_workspace_brings_skills_and_keeps_bots_apart(files, sent, use, channel, home):
    shared = home / "watchbill/workspaces/shared/crew"
    files(
        {
            shared / "common/skills/safety.md": "Wear a vest.",
            shared / "common/skills/on-demand/radio.md": "Call on sixteen.",
            shared / "bots/default/skills/pinned/own.md": "Count the berths.",
            shared / "bots/cook/skills/soup.md": "Salt it.",
        }
    )
    system = (await sent()).system
    assert order(system, "Wear a vest.", "Count the berths.", "- common/skills/on-demand/radio.md: Radio")
    assert "Salt" not in system
    assert "sixteen" in await use("get_skill", skill_id="common/skills/on-demand/radio.md")
    assert await use("file", operation="read", path="/workspace/common/skills/safety.md") == "1\tWear a vest."
    assert "another bot's" in (await use("file", operation="read", path="../cook/skills/soup.md"))["error"]
    listed = await use("exec_command", command="ls /workspace/bots; ls; cat ../../common/skills/safety.md")
    assert listed["stdout"] == "default\nskills\nWear a vest."
    await channel(skills_disabled=["common/skills/safety.md"])
    assert "vest" not in (await sent()).system


async def test_carapaces_resolve_depth_first_and_obey_the_channel(files, sent, channel):
    def carapace(name, includes="", more=""):
        return {f"carapaces/{name}.yaml": f"includes: [{includes}]\nsystem_prompt_fragment: <{name}>\n{more}"}

    files(
        SKILLS
        | carapace("a", "b, c, absent", "skills: [tides]\nlocal_tools: [file, exec_command]")
        | carapace("b", "d")
        | carapace("c", "d, a")
        | carapace("d", more="skills: [{id: tides, mode: pinned}]")
        | {path: text for n in range(8) for path, text in carapace(f"n{n}", f"n{n + 1}").items()}
        | {"bots/default.yaml": "carapaces: [a]"}
    )
    asked = await sent()
    assert re.findall("<(.+?)>", asked.system) == ["d", "b", "c", "a"]
    assert "High water" in asked.system, "the included carapace's mode wins"

    await channel(
        carapaces_extra=["n0"], carapaces_disabled=["d"], local_tools_override=[], local_tools_disabled=["file"]
    )
    asked = await sent()
    assert re.findall("<(.+?)>", asked.system) == ["d", "b", "c", "a", "n5", "n4", "n3", "n2", "n1", "n0"]
    assert asked.tools == ["exec_command"]
    await channel(carapaces_disabled=["a", "n0"])
    assert "<" not in (await sent()).system


async def test_an_activated_integration_brings_its_carapaces(files, sent, channel, api):
    files(
        {
            "integrations/board/setup.py": "SETUP = {'activation': {'carapaces': ['integrations/board/cards'], "
            "'includes': ['clock'], 'requires_workspace': True, 'compatible_templates': ['research']}}",
            "integrations/board/carapaces/cards.yaml": "system_prompt_fragment: Move the cards.",
            "packages/clock/setup.py": "SETUP = {'activation': {'carapaces': ['bells'], 'includes': ['board']}}",
            "packages/clock/carapaces/x/carapace.yaml": "id: bells\nsystem_prompt_fragment: Ring the bells.",
        }
    )
    route = f"/channels/{(await channel()).id}/integrations/board"
    assert "needs a workspace" in (await api.post(f"{route}/activate")).json()["detail"]
    await channel(channel_workspace_enabled=True)
    assert Template.id_of("prompts/research_notes") in (await api.post(f"{route}/activate")).json()["warnings"][0]
    assert order((await sent()).system, "Move the cards.", "Ring the bells.")
    await api.post(f"{route}/deactivate")
    assert "cards" not in (await sent()).system


async def test_memory_is_a_snapshot_and_changes_ride_with_the_message(files, sent, use, workspace, tmp_path):
    today, memory = datetime.now(UTC).astimezone().date(), workspace / "memory"
    facts = "".join(f"Fact {n} is worth keeping.\n" for n in range(30))
    files(
        {
            "bots/default.yaml": "memory_scheme: workspace-files",
            memory / "MEMORY.md": facts,
            memory / f"logs/{today - timedelta(days=1)}.md": "Yesterday's log.",
            memory / f"logs/{today - timedelta(days=2)}.md": "Too old.",
            memory / "reference/boats.md": "Forty boats.",
            tmp_path / "secret": "The user's own.",
        }
    )
    (memory / f"logs/{today}.md").symlink_to(tmp_path / "secret")
    first = await sent()
    assert order(first.system, "Fact 29", "Yesterday's log.", "boats.md")
    assert not any(text in first.system for text in ("Too old", "Forty", "The user's own"))
    assert first.tools == ["file", "search_memory", "get_memory_file"]

    files({memory / "MEMORY.md": facts + "The cat is called Bosun."})
    second, third = await sent(), await sent()
    assert first.system == second.system == third.system
    assert "+The cat is called Bosun." in second.messages[-1].text
    assert "Fact 3 " not in second.messages[-1].text
    assert ("Bosun" in third.messages[-1].text, third.messages[2]) == (False, second.messages[2])
    assert await use("get_memory_file", name="boats") == "Forty boats."
    assert "no memory file" in (await use("get_memory_file", name="../../../../config/bots/x"))["error"]


async def test_a_channels_files_and_schema_are_shown(files, sent, channel, workspace):
    template = Template.id_of("prompts/research_notes")
    folder = (
        workspace
        / "channels"
        / str((await channel(channel_workspace_enabled=True, workspace_schema_template_id=template)).id)
    )
    texts = {"b.md": "Second." + "x" * 60_000, "a.md": "First.", "archive/c.md": "Archived.", "data/d.csv": "1,2"}
    files({folder / name: text for name, text in texts.items()})
    asked = await sent()
    assert order(
        asked.system, "findings.md", f"/workspace/channels/{folder.name}", "First.", "Second.", "too long", "d.csv"
    )
    assert "Archived" not in asked.system
    assert "search_channel_archive" in asked.tools

    (folder / "a.md").unlink()
    await channel(workspace_schema_content="My own schema.")
    asked = await sent()
    assert "My own schema." in asked.system
    assert "a.md is now gone" in asked.messages[-1].text


async def test_mentions_bring_skills_and_bots(files, sent, talk):
    files(SKILLS | {"bots/default.yaml": "skills: [carapaces/qa/write-tests]\nlocal_tools: [file]"})
    text = "Use @skill:tides, @write-tests and @tool:file. "
    text += "Not @knots, @tool:exec_command or me@researcher. Ask @bot:engineer."
    said = (await sent(text)).messages[-1].text
    assert order(said, "High water", "Break the code on purpose", "the bot engineer", text)
    [event] = await talk.events("tagged_context")
    assert (event["skills"], event["tools"], event["bots"]) == (
        ["tides", "carapaces/qa/write-tests"],
        ["file"],
        ["engineer"],
    )


async def test_skills_are_pinned_retrieved_or_fetched(files, sent, use):
    files(SKILLS | {"bots/default.yaml": "skills: [tides, {id: knots, mode: rag}, absent]"})
    asked = await sent("How much anchor chain do I need?")
    assert "- tides: Tide tables. When the water is high." in asked.system
    assert "noon" not in asked.system
    assert "five times the depth" in asked.messages[-1].text
    assert await use("get_skill", skill_id="tides") == "# Tide tables\n\nHigh water is at noon."
    assert "no skill" in (await use("get_skill", skill_id="mooring_rules"))["error"]

    files({"skills/knots.md": "# Anchors\nLet out seven times the depth in chain."})
    assert "seven times" in (await sent("And how much anchor chain in a gale?")).messages[-1].text


async def test_workspace_passages_ride_with_the_message(files, sent, channel, workspace):
    files(
        {
            "bots/default.yaml": "workspace: {enabled: true}",
            workspace / "notes/boiler.md": "The boiler's valve opens at three bar.",
        }
    )
    assert "From /workspace/notes/boiler.md" in (await sent("When does the boiler valve open?")).messages[-1].text
    await channel(workspace_rag=False)
    assert "three bar" not in (await sent("When does the boiler valve open?")).messages[-1].text


async def test_tools_are_retrieved_only_grow_and_can_all_be_called(files, sent, talk, model):
    topics = "weather invoices calendar printer flights recipes stocks music email parking laundry chess taxes poetry"
    source = "from app.tools.registry import register\n" + "".join(
        f"@register({{'type': 'function', 'function': {{'name': '{topic}', 'description': 'Looks up {topic}. More.',"
        f" 'parameters': {{'type': 'object', 'properties': {{'q': {{'type': 'string'}}}}}}}}}})\n"
        f"async def {topic}(q=''):\n    return 'about {topic}'\n"
        for topic in topics.split()
    )
    bot = f"local_tools: [{', '.join(topics.split())}]\npinned_tools: [poetry]\ntool_similarity_threshold: 0.3\n"
    files({"tools/many.py": source, "bots/default.yaml": bot})
    first = await sent("What will the weather be tomorrow?")
    assert first.tools[:3] == ["poetry", "get_tool_info", "weather"]
    assert "chess" not in first.tools
    assert "- chess([q]): Looks up chess.\n" in first.system

    model.script += [call("chess"), call("get_tool_info", tool_name="laundry")]
    second = await sent("Use @tool:taxes")
    assert second.messages[-3].text == "about chess"
    assert (second.tools[: len(first.tools)], second.system) == (first.tools, first.system)
    assert {"taxes", "laundry"} <= set(second.tools)

    files({"bots/default.yaml": bot + "tool_retrieval: false"})
    assert set((await sent()).tools) == set(topics.split())


async def test_what_does_not_fit_is_cut_and_named(files, sent, talk, model, channel):
    model.window = 4096
    files(
        {
            "skills/huge.md": "word " * 50_000,
            "bots/default.yaml": "context_window: 4096\nskills: [{id: huge, mode: pinned}]",
        }
    )
    await channel(channel_prompt="Still here.")
    assert order((await sent()).system, "The rest of the skill huge is left out", "Still here.")
    assert "the skill huge" in (await talk.events("warning"))[0]["message"]
    assert model.refusals == []


async def test_the_preview_is_the_prompt_with_each_steps_tokens(files, sent, channel, api):
    files(SKILLS | {"bots/default.yaml": "carapaces: [qa]"})
    await sent("Earlier")
    preview = (await api.get(f"/admin/channels/{(await channel()).id}/context-preview?message=@skill:tides")).json()
    asked = await sent("@skill:tides")
    assert (preview["system"], [tool["name"] for tool in preview["tools"]]) == (asked.system, asked.tools)
    assert len(preview["messages"]) == len(asked.messages)
    added = {step["step"]: step["tokens"] for step in preview["steps"]}
    assert sum(added.values()) == preview["tokens"]
    assert all(added[step] > 0 for step in ("history", "current_time", "carapaces", "mentions", "skills", "tools"))
    assert added["memory"] == 0
