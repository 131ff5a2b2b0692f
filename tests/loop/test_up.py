import json

import psutil
import pytest

from tests.runtime_fixtures import eventually
from watchbill.testing import Answer, call


@pytest.fixture
def server(up, database, model):
    return up()


def test_chat_keeps_a_history_for_each_client(server, model):
    model.otherwise = lambda asked: f"{len(asked.messages)} so far"
    first = server.chat("One")
    assert first == {"session_id": first["session_id"], "response": "1 so far", "transcript": "", "client_actions": []}
    assert server.chat("Two")["response"] == "3 so far"
    assert server.chat("Overheard", passive=True)["response"] == ""
    assert server.chat("Other", client_id="slack:C1")["response"] == "1 so far"
    assert server.history(first["session_id"])[2:] == [
        ("user", "Two"),
        ("assistant", "3 so far"),
        ("user", "Overheard"),
    ]

    slack, default = server.http.get("/api/v1/channels").json()
    assert (slack["client_id"], default["active_session_id"]) == ("slack:C1", first["session_id"])
    server.http.post(f"/api/v1/channels/{default['id']}/reset")
    assert server.chat("Afresh", channel_id=default["id"])["response"] == "1 so far"
    assert server.chat("Back", session_id=first["session_id"])["response"] == "6 so far"


def test_the_stream_is_server_sent_events_or_json_lines(server, model):
    model.script += [call("file", operation="list", path="."), "Empty now"] * 2
    response = server.http.post("/chat/stream", json={"message": "Look"})
    assert response.headers["content-type"].startswith("text/event-stream")
    sent = [json.loads(block.removeprefix("data: ")) for block in response.text.split("\n\n")[:-1]]
    assert sent[0]["type"] == "context_budget"
    for events in (sent[1:], list(server.events("Again"))):
        assert [e["type"] for e in events] == ["tool_start", "tool_result", "text_delta", "text_delta", "response"]
        assert (events[-1]["text"], events[-1]["tools_used"]) == ("Empty now", ["file"])


def test_requests_that_cannot_be_served_say_why(server, model):
    model.key = "another"
    for options, status, cause in [
        ({"headers": {"Authorization": "Bearer wrong"}}, 401, "key is wrong"),
        ({"headers": {"Authorization": ""}}, 401, "key is wrong"),
        ({"headers": {"Origin": "http://localhost:1"}}, 403, "another origin"),
        ({"headers": {"Host": "rebound.example"}}, 403, "localhost"),
        ({"json": {"message": " "}}, 400, "empty"),
        ({"json": {"message": "x" * 1_000_001}}, 400, "longer than"),
        ({"json": {"message": "Hi", "bot_id": "defualt"}}, 404, "Did you mean 'default'"),
        ({"json": {"message": "Hi", "channel_id": "7"}}, 422, "channel_id"),
        ({}, 502, "refused the key. Check OPENAI_API_KEY"),
    ]:
        response = server.http.post("/chat", **{"json": {"message": "Hi"}} | options)
        assert (response.status_code, cause in response.text) == (status, True), response.text
    assert next(server.events("Hi"))["code"] == "llm_error"
    assert server.http.get("/health", headers={"Authorization": ""}).json()["status"] == "ok"


def test_a_turn_outlives_its_client_and_can_be_cancelled(server, model):
    model.script += [Answer(calls=call("exec_command", command="sleep 0.2").calls), "Finished."]
    session_id = next(server.events("Work"))["session_id"]
    eventually(lambda: server.history(session_id)[-1] == ("assistant", "Finished."))

    model.script.append(call("exec_command", command="sleep 600"))
    events = server.events("Sleep")
    next(events)
    assert server.http.post("/chat/cancel", json={"client_id": "default"}).json()["cancelled"]
    assert [event["type"] for event in events] == ["cancelled"]


def test_after_kill_9_the_next_server_has_the_whole_history_and_ends_the_open_turn(up, model, home):
    model.script += ["First.", call("exec_command", command="echo ran >> count; sleep 600"), "Recovered."]
    count = home / "watchbill/workspaces/default/count"
    killed = up()
    session_id = killed.chat("One")["session_id"]
    next(killed.events("Two"))
    eventually(count.exists)
    postgres = psutil.Process(int((home / "watchbill/postgres/data/postmaster.pid").read_text().split()[0]))
    killed.process.kill()
    killed.stop()

    server = up()
    eventually(lambda: server.history(session_id)[-1] == ("assistant", "Recovered."))
    assert server.history(session_id)[:3] == [("user", "One"), ("assistant", "First."), ("user", "Two")]
    assert count.read_text() == "ran\n"
    server.stop()
    assert not postgres.is_running() or postgres.status() == "zombie"


def test_a_busy_port_and_a_broken_file_are_short_errors(up, database, model, watchbill, tmp_path):
    (tmp_path / "bots").mkdir()
    (tmp_path / "bots/pilot.yaml").write_text("id: pilot\n\tname: Pilot\n")
    server = up("--config", tmp_path)
    assert "pilot.yaml:2: broken YAML" in server.log.read_text()
    assert "pilot.yaml:2" in server.http.post("/chat", json={"message": "Hi", "bot_id": "pilot"}).text

    (tmp_path / "bots/pilot.yaml").write_text("id: pilot\nname: Pilot\nmodel: small\n")
    eventually(lambda: {"id": "pilot", "name": "Pilot", "model": "small"} in server.http.get("/bots").json())

    port = server.url.rpartition(":")[2]
    assert watchbill("up", "--port", port, status=1).stderr.splitlines() == [
        f"error: Port {port} on 127.0.0.1 is already in use.",
        "Stop what listens there, or choose another with --port.",
    ]


def test_the_chat_command_is_a_client_of_the_server(up, database, model, watchbill):
    assert "Start it with `watchbill up`" in watchbill("chat", "Hello", status=1).stderr
    server = up()
    model.otherwise = lambda asked: f"\x1b[2J{len(asked.messages)} so far"
    assert watchbill("chat", "One").stdout == "1 so far\n"
    assert watchbill("chat", "--json", input="Two").json["response"].endswith("3 so far")
    assert watchbill("chat", "--new", "Three").stdout == "1 so far\n"
    assert "no bot 'absent'" in watchbill("chat", "--bot", "absent", "Hi", status=1).stderr
    server.process.kill()
    server.stop()
    assert "No watchbill server is running" in watchbill("chat", "Hello", status=1).stderr
