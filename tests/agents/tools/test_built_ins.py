import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.agents.conftest import Talk
from watchbill.agents.tools.built_in import BUILT_IN

pytestmark = pytest.mark.anyio


@pytest.fixture
def approved(held, told, talk):
    async def approved(tool, /, **arguments):
        request = await held("approval_request", tool, **arguments)
        await talk.runtime.approvals.decide(request["approval_id"], approved=True, decided_by="test")
        return json.loads(await told())

    return approved


@pytest.fixture
def _in_kolkata(monkeypatch):
    monkeypatch.setenv("WATCHBILL_TIMEZONE", "Asia/Kolkata")


async def test_the_time_is_in_utc_or_in_the_zone_of_the_settings(_in_kolkata, grant, use):
    grant("get_current_time", "get_current_local_time")
    assert (await use("get_current_time")).endswith("UTC (+0000)")
    assert (await use("get_current_local_time")).endswith("IST (+0530)")


async def test_history_is_searched_by_words_role_and_date_in_this_channel(grant, use, talk, model):
    grant("search_history")
    model.script += ["The Pier is 100% shut.", "Yes."]
    await talk.say("Is the north pier shut?")
    await Talk(talk.runtime, "another").say("The pier is shut here too.")
    today = datetime.now(UTC).astimezone().date()

    async def roles(**arguments):
        return [found["role"] for found in (await use("search_history", **arguments))["messages"]]

    assert await roles(query="shut PIER") == ["assistant", "user"]
    assert await roles(query="%") == ["assistant"]
    assert await roles(query="pier", role="user", end_date=str(today)) == ["user"]
    assert await roles(start_date=str(today + timedelta(days=2))) == []
    assert "start_date" in (await use("search_history", start_date="last week"))["error"]


async def test_a_bot_makes_a_carapace_and_a_bot_with_approval(grant, use, approved, api):
    grant("manage_carapace", "manage_bot", "get_system_status")
    skills = '[{"id": "tides", "mode": "pinned"}]'
    await approved("manage_carapace", action="create", id="pilotage", local_tools="file, fetch_url", skills=skills)
    await approved("manage_carapace", action="update", id="pilotage", includes=["qa"])
    stored = (await api.get("/admin/carapaces/pilotage")).json()
    assert (stored["source_type"], stored["local_tools"], stored["includes"]) == ("tool", ["file", "fetch_url"], ["qa"])
    assert (await use("manage_carapace", action="get", id="pilotage"))["skills"] == json.loads(skills)

    await approved("manage_bot", action="create", bot_id="pilot", config={"carapaces": ["pilotage"]})
    assert "pilot" in (await use("get_system_status"))["bots"]
    assert "'model'" in (await approved("manage_bot", action="update", bot_id="pilot", config={"modle": "m"}))["error"]
    assert "from a file" in (await approved("manage_bot", action="delete", bot_id="default"))["error"]
    await approved("manage_bot", action="delete", bot_id="pilot")
    assert "pilot" not in [bot["id"] for bot in (await use("manage_bot", action="list"))["bots"]]


async def test_a_bot_makes_and_configures_channels_with_approval(grant, use, approved, model):
    grant("manage_channel")
    assert "error" in await approved("manage_channel", action="create", name="Bad", config={"max_iterations": 0})
    made = await approved("manage_channel", action="create", name="Dock", config='{"model_override": "small"}')
    assert made["config"] == {"model_override": "small"}
    await approved("manage_channel", action="configure", config={"channel_prompt": "Speak like a pilot."})
    assert {channel["name"] for channel in (await use("manage_channel", action="list"))["channels"]} == {"Dock", "test"}
    assert "Speak like a pilot." in model.asked[-1].system


async def test_check_knows_the_name_of_each(talk):
    assert sorted(name for names in BUILT_IN.values() for name in names) == sorted(talk.runtime.toolbox.built_in)
