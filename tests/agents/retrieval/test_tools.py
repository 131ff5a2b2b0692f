import pytest

from watchbill.agents.retrieval.tools import TOOLS
from watchbill.testing import call

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def bots(config, monkeypatch):
    monkeypatch.setenv("WATCHBILL_EMBEDDING_MODEL", "none")
    tools = f"local_tools: {[tool.name for tool in TOOLS]}"
    others = {"default": "", "chief": "cross_workspace_access: true", "closed": "workspace: {indexing: {enabled: no}}"}
    for name, more in others.items():
        (config / "bots" / f"{name}.yaml").write_text(f"id: {name}\n{tools}\n{more}\n")


def paths(result):
    return sorted(hit["path"] for hit in result["results"])


async def test_the_workspace_and_the_memory_are_searched(use, workspace, write):
    write(workspace, {"plan.md": "# Seals\nwalrus", "memory/logs/1.md": "walrus", "channels/1/a.md": "walrus"})
    assert await use("reindex_workspace") == {"files": 2, "changed": 2, "passages": 2}
    assert paths(await use("search_workspace", query="walrus")) == ["/workspace/memory/logs/1.md", "/workspace/plan.md"]
    [hit] = (await use("search_workspace", query="walrus seals", top_k=1))["results"]
    assert hit == {"path": "/workspace/plan.md", "heading": "Seals", "text": "# Seals\nwalrus"}
    assert paths(await use("search_memory", query="walrus")) == ["/workspace/memory/logs/1.md"]
    assert "query" in (await use("search_memory", query=" "))["error"]
    assert "indexing.enabled" in (await use("search_workspace", bot_id="closed", query="walrus"))["error"]


async def test_a_channels_files_and_its_archive_are_searched(use, talk, workspace, write):
    channel = await talk.runtime.channels.open("default", client_id=talk.client_id)
    names = ["archive/old.md", "data/counts.csv", "notes.md"]
    write(workspace / f"channels/{channel.id}", dict.fromkeys(names, "walrus"))
    named = [f"/workspace/channels/{channel.id}/{name}" for name in names]
    assert paths(await use("search_channel_workspace", query="walrus", channel_id="")) == named
    assert paths(await use("search_channel_archive", query="walrus")) == named[:1]


async def test_another_bots_channel_needs_cross_workspace_access(use, talk, workspace, write):
    channel = await talk.runtime.channels.open("default", client_id="other")
    write(workspace, {f"channels/{channel.id}/notes.md": "walrus"})
    arguments = {"query": "walrus", "channel_id": str(channel.id)}
    for bot_id in ("default", "chief"):
        assert len(paths(await use("search_channel_workspace", bot_id=bot_id, **arguments))) == 1
    assert "cross_workspace_access" in (await use("search_channel_workspace", bot_id="closed", **arguments))["error"]


@pytest.mark.parametrize(
    ("asker", "owner", "told"),
    [("chief", "default", "a walrus"), ("closed", "default", "cross_workspace_access"), ("chief", "../x", "no bot")],
)
async def test_another_bots_memory_needs_cross_workspace_access(talk, model, workspace, write, asker, owner, told):
    write(workspace, {"memory/MEMORY.md": "a walrus"})
    model.script += [call("search_bot_memory", bot_id=owner, query="walrus"), "Done."]
    await talk.say("Go.", bot_id=asker)
    assert told in model.asked[-1].messages[-1].text
