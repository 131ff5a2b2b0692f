import asyncio
import json

import pytest

from tests.agents.conftest import Talk
from tests.runtime_fixtures import eventually
from watchbill.agents import Runtime, Settings
from watchbill.base.errors import ConflictError, WatchbillError
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio

ASK = "- {tool_name: exec_command, action: require_approval, reason: Commands are watched.}"
COUNT = "echo ran >> count"


async def ruling(api, tool, bot_id="default", **arguments):
    body = {"bot_id": bot_id, "tool_name": tool, "arguments": arguments}
    return (await api.post("/tool-policies/test", json=body)).json()["action"]


async def add_rule(api, tool_name, action, **fields):
    response = await api.post("/tool-policies", json={"tool_name": tool_name, "action": action, **fields})
    assert response.status_code == 201, response.text
    return response.json()["id"]


async def test_rules_go_by_priority_then_bot_then_age(api):
    await add_rule(api, "fi?e", "deny")
    await add_rule(api, "*", "require_approval")
    await add_rule(api, "file", "allow", bot_id="pilot")
    await add_rule(api, "*", "allow", priority=1, enabled=False)
    tests = {"operation": {"in": ["read"]}, "path": {"prefix": "my ", "pattern": r"\.md$"}}
    narrow = await add_rule(api, "file", "allow", priority=5, conditions={"arguments": tests})
    assert await ruling(api, "file") == "deny"
    assert await ruling(api, "other") == "require_approval"
    assert await ruling(api, "file", "pilot") == "allow"
    for path, action in [("my a.md", "allow"), ("mya.md", "deny"), ("my a.py", "deny"), (["my a.md"], "deny")]:
        assert await ruling(api, "file", operation="read", path=path) == action
    await api.delete(f"/tool-policies/{narrow}")
    assert await ruling(api, "file", operation="read", path="my a.md") == "deny"
    for wrong in ({"arguments": {"path": {"pattern": "("}}}, {"arguments": {"path": {"prefx": "a"}}}):
        rule = {"tool_name": "file", "action": "allow", "conditions": wrong}
        assert (await api.post("/tool-policies", json=rule)).status_code == 400


async def test_the_default_action_can_be_changed_and_a_denied_call_does_not_run(api, use, workspace):
    assert (await api.get("/tool-policies/settings")).json() == {"default_action": "allow", "enabled": True}
    await api.put("/tool-policies/settings", json={"default_action": "deny"})
    assert "denied by policy" in (await use("file", operation="write", path="a", content=""))["error"]
    assert not (workspace / "a").exists()
    changed = await api.put("/tool-policies/settings", json={"enabled": False})
    assert changed.json() == {"default_action": "deny", "enabled": False}
    assert await ruling(api, "file") == "allow"


async def test_only_a_rule_that_names_it_lets_a_set_up_tool_run_unasked(api):
    await add_rule(api, "*", "allow")
    assert await ruling(api, "manage_bot", action="list") == "allow"
    assert await ruling(api, "manage_bot", action="update") == "require_approval"
    await add_rule(api, "manage_bot", "allow", priority=1)
    assert await ruling(api, "manage_bot", action="update") == "allow"


async def test_a_broken_file_of_rules_stops_every_call(files, use):
    files({"tool_policies.yaml": "- {tool_name: exec_command, action: allow,\n   conditons: {}}"})
    assert "tool_policies.yaml:2" in (await use("file", operation="list", path="."))["error"]


async def test_an_approval_is_decided_once_from_any_process(files, held, told, api, workspace):
    files({"tool_policies.yaml": ASK})
    request = await held("approval_request", "exec_command", command=COUNT)
    assert (json.loads(request["arguments"]), request["reason"]) == ({"command": COUNT}, "Commands are watched.")
    [listed] = (await api.get("/approvals", params={"status": "pending", "bot_id": "default"})).json()
    assert (listed["id"], listed["arguments"]) == (str(request["approval_id"]), {"command": COUNT})
    assert not (workspace / "count").exists()
    async with Runtime.open(Settings.load()) as other:
        tries = [other.approvals.decide(request["approval_id"], approved=True, decided_by=name) for name in "abcd"]
        outcomes = await asyncio.gather(*tries, return_exceptions=True)
    assert sum(isinstance(outcome, ConflictError) for outcome in outcomes) == 3
    assert json.loads(await told())["exit_code"] == 0
    assert (workspace / "count").read_text() == "ran\n"
    assert (await api.post(f"/approvals/{listed['id']}/decide", json={"approved": False})).status_code == 409


async def test_a_denied_expired_or_cancelled_call_never_runs(files, held, told, api, talk, workspace):
    files({"tool_policies.yaml": ASK})
    request = await held("approval_request", "exec_command", command=COUNT)
    await api.post(f"/approvals/{request['approval_id']}/decide", json={"approved": False, "create_rule": {}})
    assert "it was denied" in await told()

    files({"tool_policies.yaml": ASK.replace("}", ", approval_timeout: 0.05}")})
    assert (await held("approval_resolved", "exec_command", command=COUNT))["verdict"] == "expired"
    assert "nobody decided" in await told()

    files({"tool_policies.yaml": ASK})
    await held("approval_request", "exec_command", command=COUNT)
    await talk.runtime.cancel(talk.turn.channel.id)
    with pytest.raises(WatchbillError, match="cancelled"):
        await talk.turn.reply()
    assert [it["status"] for it in (await api.get("/approvals")).json()] == ["expired", "expired", "denied"]
    assert not (workspace / "count").exists()


@pytest.fixture
def _no_sandbox(monkeypatch):
    monkeypatch.setenv("WATCHBILL_SANDBOX", "off")


async def test_without_a_sandbox_the_server_asks_until_a_rule_is_made(_no_sandbox, held, told, use, api, workspace):
    request = await held("approval_request", "exec_command", command=COUNT)
    assert "no sandbox" in request["reason"]
    path = f"/approvals/{request['approval_id']}/decide"
    assert (await api.post(path, json={"approved": True, "create_rule": {"conditions": {"x": 1}}})).status_code == 400
    rule = {"conditions": {"arguments": {"command": {"in": [COUNT]}}}}
    assert (await api.post(path, json={"approved": True, "create_rule": rule})).json()["rule_created"]
    await told()
    await use("exec_command", command=COUNT)
    assert (workspace / "count").read_text() == "ran\nran\n"
    assert await ruling(api, "exec_command", command="ls") == "require_approval"


async def test_an_approved_call_that_was_cut_off_is_not_run_again(database, model, files, workspace):
    """Even where the rule that asked has gone between two owners of the turn."""
    files({"tool_policies.yaml": ASK})
    model.script += [call("exec_command", command=f"{COUNT}; sleep 600"), "Interrupted."]
    async with Runtime.open(Settings.load()) as first:
        await Talk(first).send("Go.")
        while not (pending := await first.approvals.recent()):
            await asyncio.sleep(0.01)
    files({"tool_policies.yaml": ""})
    async with Runtime.open(Settings.load()) as second:
        await second.approvals.decide(pending[0].id, approved=True, decided_by="test")
        await asyncio.to_thread(eventually, (workspace / "count").exists)
    async with Runtime.open(Settings.load()):
        await asyncio.to_thread(eventually, lambda: len(model.asked) == 2)
    assert "interrupted" in model.asked[1].messages[-1].text
    assert (workspace / "count").read_text() == "ran\n"


def test_a_pending_approval_survives_kill_9(up, database, model, files, workspace, watchbill):
    files({"tool_policies.yaml": ASK})
    before, after = (
        call("file", operation="append", path="count", content=f"{word}\n") for word in ("before", "after")
    )
    model.script += [Answer(calls=before.calls + call("exec_command", command=COUNT).calls + after.calls), "Done."]
    killed = up()
    request = next(event for event in killed.events("Go.") if event["type"] == "approval_request")
    killed.process.kill()
    killed.stop()

    server = up()
    assert f"{request['approval_id'][:8]}  pending  default calls exec_command" in watchbill("approvals").stdout
    assert watchbill("approvals", "approve", request["approval_id"][:8], "--json").json["status"] == "approved"
    eventually(lambda: server.history(request["session_id"])[-1] == ("assistant", "Done."))
    assert (workspace / "count").read_text() == "before\nran\nafter\n"
    assert "already approved" in watchbill("approvals", "deny", request["approval_id"], status=1).stderr
