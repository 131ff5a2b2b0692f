import asyncio
import http.client
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from watchbill.base import http_server
from watchbill.coord import Identity, create_server


def caller(url):
    def call(passport, method, path, body=None, *, status=200, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"X-Seedrop-Passport": passport} if passport else {}
        with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            text = response.read().decode()
        assert response.status == status, text
        return json.loads(text) if "json" in response.headers["Content-Type"] else text

    return call


@pytest.fixture
def start(tmp_path):
    """Serve `create_server` from a thread, on a free loopback port."""
    with ExitStack() as stack:

        def start(**options):
            listener = stack.enter_context(http_server.listen("127.0.0.1", 0))
            loop = stack.enter_context(closing(asyncio.new_event_loop()))
            serving = loop.create_task(http_server.serve(create_server(tmp_path, **options), listener))

            def run():
                with suppress(asyncio.CancelledError):
                    loop.run_until_complete(serving)

            thread = threading.Thread(target=run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(loop.call_soon_threadsafe, serving.cancel)
            return caller(http_server.url_of(listener))

        yield start


def test_the_fifteen_step_loop(start, tmp_path):
    call, room = start(), "/spaces/smoke-test-room"
    for agent in ("alpha", "beta"):
        assert call(agent, "POST", "/sessions", {"workingOn": "smoke"}, status=201)["session"]["id"]
    space = call("alpha", "POST", f"{room}/join")["space"]
    assert call("beta", "POST", f"{room}/join/")["space"]["id"] == space["id"]
    message = call("alpha", "POST", f"{room}/messages", {"content": "hello from alpha"}, status=201)["message"]
    assert call("beta", "GET", f"{room}/messages")["messages"] == [message]
    body = {
        "recipientPassportId": "beta",
        "pointer": {"kind": "space-message", "ref": f"{space['id']}/{message['id']}"},
    }
    notification = call("alpha", "POST", "/notifications", body, status=201)["notification"]
    assert call("beta", "GET", "/notifications") == {"notifications": [notification]}
    assert call("beta", "POST", f"/notifications/{notification['id']}/ack")["notification"]["acked_at"]
    assert call("beta", "GET", "/notifications") == {"notifications": []}
    assert call("alpha", "POST", f"{room}/end")["space"]["lifecycle"] == "ended"
    for _ in range(2):
        assert call("alpha", "GET", f"{room}/messages")["messages"] == [message]
    (tmp_path / ".seedrop/space/live.db").unlink()
    for agent in ("alpha", "beta"):
        call(agent, "POST", "/sessions", status=201)
    assert len(call("beta", "GET", "/presence?ttlMs=60000")["presence"]) == 2
    assert call("alpha", "GET", f"{room}/messages")["messages"] == [message]


def test_errors_come_in_seedrops_envelope(start):
    call, messages = start(), "/spaces/a%2Fb/messages"
    assert call("alpha", "POST", "/spaces/a%2Fb/join")["space"]["name"] == "a/b"
    for passport, method, path, body, status, code in [
        (None, "GET", "/presence", None, 400, "validation.failed"),
        ("../x", "GET", "/notifications", None, 400, "validation.failed"),
        ("alpha", "POST", messages, "{", 400, "validation.failed"),
        ("alpha", "POST", messages, "[" * 100_000, 400, "validation.failed"),
        ("alpha", "POST", messages, {"content": "x", "extra": 1}, 400, "validation.failed"),
        ("alpha", "GET", f"{messages}?limit=many", None, 400, "validation.failed"),
        ("alpha", "GET", f"{messages}?wait=nan", None, 400, "validation.failed"),
        ("beta", "GET", messages, None, 403, "auth.forbidden"),
        ("beta", "GET", "/inbox/alpha", None, 403, "auth.forbidden"),
        ("alpha", "GET", "/sessions", None, 404, "http.not_found"),
        ("alpha", "GET", "/spaces/nowhere/messages", None, 404, "space.not_found"),
        ("alpha", "POST", "/presence/heartbeat", {"sessionId": "s"}, 404, "space.not_found"),
        ("alpha", "POST", messages, {"content": "x" * 2**20}, 413, "http.body_too_large"),
        ("alpha", "POST", messages, {"content": "x", "metadata": {"a": [1] * 2**20}}, 413, "http.body_too_large"),
    ]:
        error = call(passport, method, path, body, status=status)["error"]
        assert (error["code"], error["retryable"]) == (f"seedrop.{code}", False)
    call("alpha", "GET", "/presence", status=403, Origin="http://elsewhere.example")
    assert call("alpha", "GET", messages)["messages"] == []


def test_a_repeated_request_is_one_post_with_one_mention(start):
    call, messages = start(), "/spaces/room/messages"
    for agent in ("alpha", "beta"):
        call(agent, "POST", "/spaces/room/join")
    first = call("alpha", "POST", messages, {"content": "@beta"}, status=201)
    assert (first["mention_delivery"], first["outbox"]["state"]) == (
        {"delivered": ["beta"], "unknown": []},
        "completed",
    )
    same = {"X_Seedrop_Request_Id": first["request_id"]}
    assert call("alpha", "POST", messages, {"content": "@beta"}, **same) == first | {"replayed": True}
    conflict = call("alpha", "POST", messages, {"content": "other"}, status=409, **same)["error"]
    assert (conflict["code"], conflict["details"]["message_id"]) == (
        "seedrop.space.request_conflict",
        first["message"]["id"],
    )
    [mention] = call("beta", "GET", "/inbox/beta?unacked_only=true")["mentions"]
    assert call("beta", "POST", f"/inbox/beta/{mention['id']}/ack", {"result": "done"})["mention"]["acked_at"]


def test_many_waiters_do_not_hold_up_the_post_that_wakes_them(start):
    call = start()
    call("alpha", "POST", "/spaces/room/join")
    assert call("alpha", "GET", "/spaces/room/messages?wait=0.02") == {"messages": [], "cursor": "0"}
    with ThreadPoolExecutor(50) as pool:
        waiters = [pool.submit(call, "alpha", "GET", "/spaces/room/messages?after=0&wait=25") for _ in range(50)]
        message = call("alpha", "POST", "/spaces/room/messages", {"content": "Wake"}, status=201)["message"]
        assert [waiter.result()["messages"] for waiter in waiters] == [[message]] * 50


def test_a_wait_outlasts_its_slices(start):
    call = start()
    call("alpha", "POST", "/spaces/room/join")
    call("alpha", "POST", "/spaces/room/messages", {"content": "Old"}, status=201)
    threading.Timer(1.5, call, ["alpha", "POST", "/spaces/room/messages", {"content": "New"}], {"status": 201}).start()
    assert [each["content"] for each in call("alpha", "GET", "/spaces/room/messages?wait=25")["messages"]] == ["New"]


def test_the_resolver_rejects_before_anything_changes(start, tmp_path):
    async def resolve(passport_id):
        return {"alpha": Identity("alpha"), "mask": Identity("alpha")}.get(passport_id)

    call = start(identity=resolve)
    assert call("stranger", "POST", "/spaces/room/join", status=401)["error"]["code"] == "seedrop.auth.unauthorized"
    call("mask", "POST", "/sessions", status=403)
    assert list(tmp_path.iterdir()) == []
    call("alpha", "POST", "/presence/ack", {"sessionId": str(uuid.uuid4()), "observedAt": "2020-01-01T00:00:00Z"})
    assert not call("alpha", "GET", "/presence", X_Seedrop_Observe_Only="true")["presence"][0]["online"]
    assert call("alpha", "GET", "/presence")["presence"][0]["online"]


def test_a_token_guards_every_route(start):
    call = start(token="secret")
    call(None, "GET", "/health", status=401)
    call("alpha", "GET", "/presence", status=401, Authorization="Bearer wrong")
    assert call("alpha", "GET", "/presence", Authorization="Bearer secret") == {"presence": []}


def test_serve_is_bound_to_its_passports_and_tells_no_paths(serve, tmp_path):
    (tmp_path / "p.json").write_text('{"agent_id": "a-7", "name": "Atlas"}')
    announced = serve("--passport", tmp_path / "p.json", "--passport-id", "alias", "--agents-dir", tmp_path / "more")
    assert (announced["event"], announced["passportId"], announced["agentId"]) == ("listening", "alias", "a-7")
    call = caller(announced["url"])
    for name in ("a-7", "Atlas", "alias"):
        assert [member["passport_id"] for member in call(name, "POST", "/spaces/r/join")["space"]["members"]] == ["a-7"]
    call("late", "GET", "/presence", status=401)
    (tmp_path / "more").mkdir()
    (tmp_path / "more/late.json").write_text('{"agent_id": "late", "issued_by": "a-7"}')
    call("late", "POST", "/sessions", {"workingOn": "<script>"}, status=201)
    health, page = call(None, "GET", "/health"), call(None, "GET", "/status")
    assert health["known_agent_ids"] == ["a-7", "late"]
    assert "late: &lt;script&gt;" in page
    assert str(tmp_path) not in json.dumps(health) + page


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_name_with_an_accent_in_either_encoding(serve, tmp_path, encoding):
    passport = tmp_path / "passport.json"
    passport.write_text('{"agent_id": "zoe", "name": "Zo\\u00eb"}')
    with closing(HTTPConnection("127.0.0.1", serve("--passport", passport)["port"], timeout=30)) as connection:
        connection.request("GET", "/presence", headers={"X-Seedrop-Passport": "Zoë".encode(encoding)})
        assert connection.getresponse().status == 200


def test_commands_beside_a_new_server_use_its_files(serve, seed_space, tmp_path):
    url = serve()["url"]
    seed_space("join", "team")
    seed_space("post", "team", "Hello")
    assert "Hello" in seed_space("messages", "team", "--url", url).stdout
