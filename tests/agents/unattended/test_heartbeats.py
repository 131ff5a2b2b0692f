from datetime import UTC, datetime, timedelta

import pytest

from tests.agents.unattended.conftest import soon
from watchbill.agents.heartbeats.briefing import is_news
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio


async def let_its_time_come(work, channel):
    """As after downtime: the timer was set for long ago."""
    rows, values = work.runtime.database.rows, {"id": channel.id}
    await rows("UPDATE heartbeats SET next_run_at = now() - '3 days'::interval WHERE channel_id = %(id)s", values)
    await rows("SELECT enqueue('heartbeat_due', %(id)s, NULL, now())", values)
    await soon(lambda: rows("SELECT 1 FROM heartbeats WHERE channel_id = %(id)s AND next_run_at > now()", values))
    await work.idle()
    return await work.heartbeats.get(channel.id)


async def test_only_news_is_posted_and_every_run_is_in_the_history(work, model, talk, api):
    model.script += ["Noted.", "**NOTHING_TO_REPORT**", "The pump has stopped."]
    await talk.say("Watch the pump.")
    channel = await work.channel()
    changed = await api.patch(
        f"/channels/{channel.id}/config", json={"heartbeat_enabled": True, "heartbeat_prompt": "Look."}
    )
    assert changed.json()["heartbeat_prompt"] == "Look."
    await let_its_time_come(work, channel)
    assert await work.said(channel) == ["Watch the pump.", "Noted."]
    assert "Watch the pump." in model.asked[-1].messages[-1].text

    await let_its_time_come(work, channel)
    assert (await work.said(channel))[2:] == ["The pump has stopped."]

    model.script += [call("post_heartbeat_to_channel", message="It runs again."), "My own notes."]
    path = f"/admin/channels/{channel.id}/heartbeat"
    await api.put(path, json=(await api.get(path)).json() | {"dispatch_mode": "optional"})
    await api.post(f"{path}/fire")
    await work.idle()
    assert (await work.said(channel))[3:] == ["It runs again."]
    assert "Your last report:\nThe pump has stopped." in model.asked[-1].messages[0].text
    assert [run["status"] for run in (await api.get(path)).json()["history"]] == ["complete"] * 3
    assert (await api.post(f"{path}/toggle")).json()["next_run_at"] is None


async def test_quiet_hours_and_failures_hold_it_back(work, model):
    channel, now = await work.channel(), datetime.now(UTC)
    hours = {"quiet_start": f"{now - timedelta(hours=1):%H:%M}", "quiet_end": f"{now + timedelta(hours=2):%H:%M}"}
    await work.heartbeats.configure(channel, {"enabled": True, "timezone": "UTC"} | hours)
    heartbeat = await let_its_time_come(work, channel)
    assert heartbeat.history == [] and f"{heartbeat.next_run_at:%H:%M}" == hours["quiet_end"]

    model.otherwise = Answer("No such model.", status=404)
    await work.heartbeats.configure(channel, dict.fromkeys(hours))
    for _ in range(3):
        await work.heartbeats.fire(channel)
        await work.idle()
    heartbeat = await let_its_time_come(work, channel)
    assert (heartbeat.failures, len(heartbeat.history)) == (3, 3)
    assert heartbeat.next_run_at > now + timedelta(hours=3)
    assert await work.said(channel) == []


async def test_it_triggers_a_workflow_but_not_while_a_run_is_open(work, files):
    files({"workflows/round.yaml": "steps: [{prompt: Look., requires_approval: true}]"})
    channel = await work.channel()
    await work.heartbeats.configure(channel, {"enabled": True, "workflow_id": "round"})
    await let_its_time_come(work, channel)
    (beat,) = (await let_its_time_come(work, channel)).history
    assert (await work.workflows.cancel(beat.id)).triggered_by == "heartbeat"

    files({"workflows/round.yaml": "triggers: {heartbeat: false}"})
    assert "cannot be triggered" in (await let_its_time_come(work, channel)).history[0].error


@pytest.mark.parametrize("reply", ["", "HEARTBEAT_OK", "Nothing to report.", "I looked.\n\n`NOTHING_TO_REPORT`"])
def test_no_news_in_its_usual_forms(reply):
    assert not is_news(reply)
    assert is_news(f"{reply} But the pump has stopped.")
