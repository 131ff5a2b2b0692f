import asyncio
import json
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest

from tests.agents.unattended.conftest import soon
from watchbill.agents import working
from watchbill.agents.tasks.running import JOBS
from watchbill.base.errors import WatchbillError
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio

HANG = Answer("Too late.", seconds=60)


async def test_a_task_is_run_retried_cancelled_and_timed_out(work, model, api):
    async def post(path, **body):
        return (await api.post(f"/admin/tasks{path}", json=body)).json()

    async def ended(task):
        return (await api.get(f"/admin/tasks/{task['id']}?wait=30")).json()

    channel = await work.channel()
    model.script += [Answer("No such model.", status=404), "High water is at noon.", HANG, HANG]
    task = await ended(await post("", prompt="Tides?", bot_id="default", channel_id=str(channel.id)))
    assert task["status"] == "failed" and "No such model" in task["error"]

    task = await ended(await post(f"/{task['id']}/retry"))
    assert (task["status"], task["result"], task["error"]) == ("complete", "High water is at noon.", None)
    assert (await work.said(channel))[-2:] == ["Tides?", "High water is at noon."]
    assert [(await api.post(f"/admin/tasks/{task['id']}/{verb}")).status_code for verb in ("retry", "cancel")] == [
        409
    ] * 2

    task = await post("", prompt="Hang.")
    await soon(lambda: asyncio.sleep(0, len(model.asked) == 3))
    assert await work.runtime.cancel(UUID(task["channel_id"])) == []  # Stopping the chat there leaves it be.
    assert (await post(f"/{task['id']}/cancel"))["status"] == "cancelled"
    await work.idle()

    task = await ended(await post("", prompt="Hang.", max_run_seconds=0.2))
    assert (task["status"], task["error"]) == ("failed", "It timed out after 0.2 seconds.")
    assert (await api.get("/admin/tasks?status=failed")).json()["total"] == 1


async def test_a_later_task_waits_for_its_time_even_if_that_is_changed(desk, model, workspace):
    model.otherwise = lambda asked: asked.messages[-1].text.splitlines()[-1]
    put_off = await desk.add("Put off.", scheduled_at=(datetime.now(UTC) + timedelta(seconds=0.3)).isoformat())
    await desk.tasks.update(put_off.id, {"scheduled_at": "+1d"})
    brought_on = await desk.add("Inline.", scheduled_at="+1d", workspace_file_path="job.md")
    (workspace / "job.md").write_text("From the file.")
    due = datetime.now(UTC) + timedelta(seconds=1)
    await desk.tasks.update(brought_on.id, {"scheduled_at": due.isoformat()})

    async with working(desk.runtime):
        task = await desk.tasks.wait(brought_on.id)
    assert task.run_at >= due and task.result == "From the file."
    assert (await desk.tasks.get(put_off.id)).status == "pending"


async def test_missed_runs_fire_once_and_a_slow_run_never_overlaps(desk, model):
    model.otherwise = HANG
    missed = await desk.add("Hourly.", recurrence="+1h", scheduled_at="2020-01-01T00:10Z")
    slow = await desk.add("Slow.", recurrence="+1s", scheduled_at="+0s")
    async with working(desk.runtime):

        async def has_come_round_again():
            return (await desk.tasks.get(slow.id)).scheduled_at > slow.scheduled_at + timedelta(seconds=1)

        await soon(lambda: asyncio.sleep(0, len(model.asked) == 2))
        await soon(has_come_round_again)
        for schedule in (missed, slow):
            (run,), _ = await desk.tasks.find(schedule_id=schedule.id)
            assert (run.status, run.parent_task_id) == ("running", schedule.id)
            assert (await desk.tasks.cancel(schedule.id)).run_count == 1
            assert (await desk.tasks.get(run.id)).status == "cancelled"
        await desk.idle()
    following = (await desk.tasks.get(missed.id)).scheduled_at
    assert following.minute == 10 and timedelta() < following - datetime.now(UTC) <= timedelta(hours=1)


async def test_the_seam_gets_the_check_and_may_fail_the_attempt(work, model, tmp_path):
    async def end_of_turn(turn):
        request = turn.request
        raise WatchbillError(
            f"{request.verify} {request.escalate} {request.task_class} {request.cwd} {request.attempt_id}"
        )

    work.runtime.seams.end_of_turn, model.otherwise = end_of_turn, "It works."
    task = await work.done(
        "Mend it.", verify="pytest", escalate="b, c", working_directory=str(tmp_path), **{"class": "fix"}
    )
    assert (task.status, task.result) == ("failed", "It works.")
    assert task.error == f"pytest ['b', 'c'] fix {tmp_path} {task.correlation_id}"


async def test_a_result_goes_to_an_integration(work, model, files, tmp_path):
    files(
        {
            "integrations/log/dispatcher.py": f"""
from app.agent.dispatchers import register
class Log:
    async def deliver(self, task, result, **_):
        open({str(tmp_path)!r} + "/" + task.dispatch_config["file"], "a").write(result)
register("log", Log())
"""
        }
    )
    model.otherwise = "Calm."
    await work.done("Wind?", dispatch_type="log", dispatch_config={"file": "sent"}, trigger_rag_loop=True)
    await work.idle()
    assert (tmp_path / "sent").read_text() == "Calm.Calm."  # The result, and the one further turn on it.
    assert "Act on its result" in model.asked[1].messages[-1].text


async def test_a_task_keeps_its_time_when_it_becomes_a_schedule_and_back(desk, api):
    task = await desk.add("Tides.", scheduled_at="+3d")
    for recurrence, status in [("+1d", "active"), (None, "pending")]:
        changed = await desk.tasks.update(task.id, {"recurrence": recurrence})
        assert (changed.status, changed.scheduled_at) == (status, task.scheduled_at)
    assert [(await api.delete(f"/admin/tasks/{task.id}")).status_code for _ in range(2)] == [204, 404]


async def test_bad_orders_are_refused_with_the_cause(desk, api):
    for body, cause in [
        ({"prompt": " "}, "no prompt"),
        ({"bot_id": "defualt"}, "Did you mean 'default'"),
        ({"scheduled_at": "tomorrow"}, "not a time"),
        ({"recurrence": "+0s"}, "is zero"),
        ({"recurrence": "61 * * * *"}, "bad minute"),
        ({"timezone": "../Mars"}, "time zone"),
        ({"recurence": "+1h"}, "Did you mean 'recurrence'"),
        ({"working_directory": "here"}, "whole path"),
        ({"call": {"name": "file", "arguments": "{}"}}, "unknown key"),
    ]:
        response = await api.post("/admin/tasks", json={"prompt": "Go."} | body)
        assert response.status_code in (400, 404) and cause in response.json()["detail"]
    assert await desk.tasks.find() == ([], 0)


async def test_a_message_answered_in_the_background_can_be_read_as_a_task(desk, model, api):
    model.otherwise = "Aye."
    channel = await desk.channel()
    sent = (await api.post(f"/channels/{channel.id}/messages", json={"content": "Ready?", "run_agent": True})).json()

    async def result():
        return (await api.get(f"/tasks/{sent['task_id']}")).json()["result"]

    assert await soon(result) == "Aye."


TOOLS = "local_tools: [schedule_task, list_tasks, update_task, cancel_task, get_task_result]"


async def test_a_bot_looks_after_its_own_tasks(desk, use, files, model, talk):
    files({"bots/default.yaml": TOOLS, "bots/other.yaml": "name: Other"})
    made = await use("schedule_task", prompt="Tides.", recurrence="0 9 * * *", timezone="Asia/Tokyo")
    assert made["status"] == "active" and "T00:00:00" in made["scheduled_at"]
    assert (await use("update_task", task_id=made["task_id"], prompt="Wind."))["task"]["recurrence"] == "0 9 * * *"
    assert [task["prompt"] for task in (await use("list_tasks"))["tasks"]] == ["Wind."]
    assert "once a minute" in (await use("update_task", task_id=made["task_id"], recurrence="+5s"))["error"]
    assert (await use("cancel_task", task_id=made["task_id"]))["status"] == "cancelled"

    model.script += [call("schedule_task", prompt="Go.", bot_id="other"), lambda asked: asked.messages[-1].text]
    assert "may not hand work" in await talk.say("Pass it on.")
    others, persons = await desk.add("Theirs.", bot_id="other"), await desk.add("A person's.")
    assert "no task" in (await use("get_task_result", task_id=str(others.id)))["error"]
    assert "did not make" in (await use("update_task", task_id=str(persons.id), prompt="Mine."))["error"]


async def test_a_delegate_works_apart_and_the_parent_hears_the_result(work, talk, model, files):
    files(
        {
            "bots/default.yaml": "delegate_bots: [pilot]\ncarapaces: [crew]",
            "carapaces/diver.yaml": "system_prompt_fragment: You are the pilot.",
            "carapaces/crew.yaml": "delegates: [{id: diver, model_tier: fast}]",
            "bots/pilot.yaml": "name: Harbour Pilot\nsystem_prompt: You are the pilot.",
        }
    )

    def answer(asked):
        last = asked.messages[-1]
        if "You are the pilot." in asked.system:
            return f"Four metres. I saw {len(asked.messages)} message."
        if last.role == "tool":
            return json.loads(last.text).get("error", "I have asked.")
        if "It reports" in last.text:
            return f"The pilot says: {last.text.splitlines()[-1]}"
        return call("delegate_to_agent", bot_id=last.text.splitlines()[-1], prompt="Depth?")

    model.otherwise = answer
    assert "You may not hand work to 'engineer'" in await talk.say("engineer")
    assert "You may not hand work" in (await work.done("@bot:engineer\nengineer")).result
    assert await talk.say("harbour pilot") == "I have asked."
    await work.idle()
    assert (await work.said(await work.channel()))[-1] == "The pilot says: Four metres. I saw 1 message."

    await work.runtime.channels.change(await work.channel(), {"model_tier_overrides": {"fast": {"model": "quick"}}})
    await talk.say("diver")  # A carapace: the same bot, wearing it.
    await work.idle()
    assert [asked.body["model"] for asked in model.asked if "You are the pilot." in asked.system][1:] == ["quick"]


async def test_delegation_stops_at_its_depth(work, model, files):
    files({"bots/a.yaml": "delegate_bots: [b]", "bots/b.yaml": "delegate_bots: [a]"})

    def pass_it_on(asked):
        if asked.messages[-1].role == "tool":
            return asked.messages[-1].text
        return call(
            "delegate_to_agent", bot_id="b" if "- b:" in asked.system else "a", prompt="You.", notify_parent=False
        )

    model.otherwise = pass_it_on
    first = await work.done("Go.", bot_id="a")
    await work.idle()
    tasks, _ = await work.tasks.find()
    assert [(task.depth, task.root_id) for task in tasks] == [(depth, first.root_id) for depth in (3, 2, 1, 0)]
    assert "DELEGATION_MAX_DEPTH" in tasks[0].result


@pytest.fixture
def short_chains(monkeypatch):
    monkeypatch.setenv("WATCHBILL_TASK_MAX_PER_CHAIN", "3")


async def test_a_bot_that_schedules_without_end_is_stopped(short_chains, work, model, files):
    files({"bots/default.yaml": TOOLS})
    model.otherwise = lambda asked: (
        "Later." if asked.messages[-1].role == "tool" else call("schedule_task", prompt="Again.")
    )
    await work.done("Go.")
    await work.idle()
    tasks, _ = await work.tasks.find()
    assert [task.status for task in tasks] == ["failed", "complete", "complete", "complete"]
    assert "without end" in tasks[0].error and "TASK_MAX_PER_CHAIN" in tasks[0].error


async def test_a_task_can_be_sent_back_as_it_was_read(desk, api):
    task = (await api.post("/admin/tasks", json={"prompt": "Tides?", "recurrence": "+1d"})).json()
    path = f"/admin/tasks/{task['id']}"
    assert (await api.put(path, json=task | {"title": "Tides"})).json() == task | {"title": "Tides"}
    assert (await api.put(path, json={"titel": None})).status_code == 400
    assert (await api.put(path, json=task | {"status": "cancelled"})).json()["status"] == "cancelled"


async def test_a_time_limit_counts_the_time_on_an_earlier_worker(desk, model):
    model.otherwise = HANG
    task = await desk.add("Hang.", max_run_seconds=3600)
    await desk.runtime.database.rows("UPDATE tasks SET status = 'running', run_at = now() - interval '1 hour'")
    async with working(desk.runtime):
        assert (await desk.tasks.wait(task.id)).error == "It timed out after 3600 seconds."


async def test_only_work_that_ended_long_ago_is_forgotten(desk, files):
    files({"workflows/empty.yaml": "steps: []", "workflows/gate.yaml": "steps: [{prompt: Go, requires_approval: yes}]"})
    old, recent, waiting = [await desk.add("Later.", scheduled_at="+1d") for _ in range(3)]
    await desk.tasks.cancel(old.id)
    _, gated = await desk.run("empty"), await desk.run("gate")
    rows, long_ago = desk.runtime.database.rows, "now() - interval '93 days'"
    await rows(f"UPDATE tasks SET created_at = {long_ago}, completed_at = completed_at - interval '93 days'")
    await rows(f"UPDATE workflow_runs SET created_at = {long_ago}")
    ending = f"jsonb_build_object('completed_at', {long_ago})"
    await rows(f"UPDATE workflow_runs SET body = body || {ending} WHERE status = 'complete'")
    await desk.tasks.cancel(recent.id)
    await desk.tasks.store.prune(90)
    assert (await desk.tasks.find())[1] == 3  # Nothing bears the clock out: it may have jumped.

    await rows(f"UPDATE tasks SET created_at = now() - interval '25 hours' WHERE id = '{waiting.id}'")
    async with working(desk.runtime):
        await soon(lambda: rows("SELECT 1 WHERE (SELECT count(*) FROM tasks) < 3"))

    assert {task.id for task in (await desk.tasks.find())[0]} == {recent.id, waiting.id}
    assert [run.id for run in await desk.workflows.runs()] == [gated.id]


async def test_work_goes_on_when_a_clock_that_was_ahead_is_set_right(desk, model):
    model.otherwise, channel = "Done.", await desk.channel()
    schedule, queued, retried = await desk.add("Hourly.", recurrence="+1h"), await desk.add("A."), await desk.add("B.")
    lost = await desk.add("Daily.", recurrence="+1d")
    await desk.tasks.add(schedule.offspring(UUID(int=1), schedule_id=schedule.id))
    await desk.heartbeats.configure(channel, {"enabled": True})
    rows, ahead = desk.runtime.database.rows, "+ interval '9 years'"
    await rows(f"UPDATE heartbeats SET next_run_at = next_run_at {ahead}")
    await rows(f"UPDATE tasks SET scheduled_at = scheduled_at {ahead}")
    await rows(f"UPDATE tasks SET created_at = created_at {ahead} WHERE id <> '{retried.id}'")
    await rows(f"UPDATE tasks SET scheduled_at = now() + '1.5 s' WHERE id = '{retried.id}'")
    await rows(f"UPDATE tasks SET scheduled_at = now() - interval '1 hour' WHERE id = '{lost.id}'")

    async with working(desk.runtime):
        assert [(await desk.tasks.wait(task.id)).result for task in (queued, retried)] == ["Done."] * 2
        await soon(lambda: rows("SELECT FROM heartbeats WHERE next_run_at <= now() + '1 hour'"))
        await soon(lambda: rows(f"SELECT FROM tasks WHERE id = '{schedule.id}' AND scheduled_at <= now() + '1 hour'"))
        await soon(lambda: rows(f"SELECT FROM tasks WHERE id = '{lost.id}' AND run_count = 1"))


async def test_a_schedule_made_while_the_clock_was_ahead_is_mended_once_and_never_runs_early(desk, model):
    model.otherwise, rows = "Done.", desk.runtime.database.rows
    ran, unrun = await desk.add("Hourly.", recurrence="+1h"), await desk.add("Daily.", recurrence="+1d")
    await desk.tasks.store.end(await desk.tasks.add(ran.offspring(UUID(int=1), schedule_id=ran.id)), "complete")
    await rows("UPDATE tasks SET scheduled_at = scheduled_at + '9 years', created_at = created_at + '9 years'")
    await rows("DELETE FROM outbox")
    for _ in range(3):
        await desk.tasks.mend_timers()
    assert sorted(await rows("SELECT subject, due FROM outbox")) == sorted((s.id, s.scheduled_at) for s in (ran, unrun))

    await JOBS["task_due"](desk.runtime, ran.id)  # A timer that an earlier time left behind.
    assert (await desk.tasks.get(ran.id)).run_count == 0


async def test_a_timer_that_the_clock_is_set_back_under_gives_up_its_place(work):
    rows, timers = work.runtime.database.rows, "watchbill_queue.workflow_status"
    await work.add("Later.", scheduled_at="+1h")
    [(early,)] = await soon(lambda: rows(f"UPDATE {timers} SET delay_until_epoch_ms = 1 RETURNING workflow_uuid"))
    await soon(lambda: rows(f"SELECT FROM {timers} WHERE status = 'DELAYED' AND workflow_uuid <> '{early}'"))


async def test_work_for_a_channel_that_has_just_been_deleted_is_refused(desk):
    channel = await desk.channel()
    task = await desk.add("Later.", channel_id=channel.id, scheduled_at="+1d")
    await desk.runtime.channels.delete(channel)
    for late in (desk.tasks.add(task), desk.runtime.channels.session(channel, UUID(int=1))):
        with pytest.raises(WatchbillError, match="just been deleted"):
            await late


async def test_only_the_prompt_of_an_order_may_be_long(desk, api):
    long = "x" * 10_001
    assert (await desk.add(long)).prompt == long
    for key in ("bot_id", "timezone", "verify", "working_directory"):
        refusal = (await api.post("/admin/tasks", json={"prompt": "Go.", key: long})).json()["detail"]
        assert f"{key}: String should have at most 10000" in refusal
