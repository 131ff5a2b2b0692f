import json

import pytest

from watchbill.testing import call

pytestmark = pytest.mark.anyio

MEETING = """
import asyncio
from watchbill.agents import register

barrier, running = asyncio.Barrier(3), []

@register
async def meet(name: str, pause: float):
    await barrier.wait()
    await asyncio.sleep(pause)
    return name

@register
async def company():
    running.append(1)
    await asyncio.sleep(0.02)
    return len(running) * running.pop()

@register(parallel=False)
async def alone():
    return await company()
"""


async def test_independent_calls_run_at_once_and_results_keep_their_order(files, grant, together):
    files({"tools/meeting.py": MEETING})
    grant("meet")
    calls = [call("meet", name=name, pause=pause) for name, pause in (("a", 0.05), ("b", 0.02), ("c", 0))]
    assert await together(*calls) == ["a", "b", "c"]


async def test_at_most_ten_run_at_once_and_none_beside_a_lone_one(files, grant, together):
    files({"tools/meeting.py": MEETING})
    grant("company", "alone")
    counts = await together(*[call("company")] * 12, call("alone"), call("company"))
    assert (max(map(int, counts)), counts[-2:]) == (10, ["1", "1"])


async def test_edits_and_commands_run_one_by_one_in_their_order(together, talk, workspace):
    results = await together(
        call("file", operation="write", path="a", content="1"),
        call("file", operation="edit", path="a", find="1", replace="12"),
        call("exec_command", command="sleep 0.1; printf 3 >> a"),
        call("exec_command", command="cat a"),
        call("file", operation="append", path="a", content="4"),
        call("file", operation="read", path="a"),
    )
    assert (json.loads(results[3])["stdout"], results[5]) == ("123", "1\t1234")
    events = [event["type"] async for batch in talk.turn.events() for event in batch]
    assert [kind for kind in events if kind.startswith("tool_")] == ["tool_start", "tool_result"] * 6


async def test_a_bad_call_leaves_the_others(grant, together):
    grant("get_current_time")
    unknown, malformed, good = await together(call("file"), call("get_current_time", "[1"), call("get_current_time"))
    assert ("no tool 'file'" in unknown, "not a JSON object" in malformed, "UTC" in good) == (True, True, True)


async def test_a_client_runs_a_tool_and_posts_the_result(grant, held, told, api, talk):
    grant(client_tools=["shell_exec"])
    request = await held("tool_request", "shell_exec", command="hostname")
    assert (request["tool"], request["arguments"]) == ("shell_exec", {"command": "hostname"})
    body = {"request_id": request["request_id"], "result": "laptop"}
    assert (await api.post("http://localhost/chat/tool_result", json=body)).json() == {"status": "ok"}
    assert (await api.post("http://localhost/chat/tool_result", json=body)).status_code == 404
    assert await told() == "laptop"


@pytest.fixture
def _impatient(monkeypatch):
    monkeypatch.setenv("WATCHBILL_CLIENT_TOOL_TIMEOUT", "0.05")
    monkeypatch.setenv("WATCHBILL_PYTHON_TOOL_TIMEOUT", "0.05")


async def test_a_silent_client_and_a_hung_tool_are_errors(_impatient, files, grant, use, held, told):
    files({"tools/meeting.py": MEETING})
    grant("meet", client_tools=["shell_exec"])
    await held("tool_request", "shell_exec", command="ls")
    assert "did not answer within" in await told()
    assert "did not end within" in (await use("meet", name="a", pause=0))["error"]


async def test_no_client_is_waited_for_where_none_reads_the_stream(grant, model, api):
    grant(client_tools=["shell_exec"])
    model.script += [call("shell_exec", command="ls"), "I cannot."]
    assert (await api.post("http://localhost/chat", json={"message": "List."})).json()["response"] == "I cannot."
    assert "No client" in model.asked[-1].messages[-1].text


async def test_client_actions_are_in_the_reply(grant, model, api):
    grant("client_action")
    model.script += [call("client_action", action="switch_bot", params={"bot_id": "pilot"}), "Over to the pilot."]
    reply = (await api.post("http://localhost/chat", json={"message": "Switch."})).json()
    assert reply["client_actions"] == [{"action": "switch_bot", "params": {"bot_id": "pilot"}}]
