"""The gateway's own behaviour, in front of scripted servers."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anyio
import httpx2
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fleet.processes import serving
from watchbill import fleet as api
from watchbill.base.errors import UsageError, WatchbillError
from watchbill.fleet.gateway.relay import checked_events
from watchbill.testing import Answer, ScriptedModel, call

HELLO = {"model": "scripted", "messages": [{"role": "user", "content": "hello"}]}
LISTING = b'{"data": [{"id": "scripted", "max_model_len": 777}]}'


@pytest.fixture
def fleet(cache):
    with serving(FLEET_KEY_GPU_BOX="sesame") as running:
        yield running


@pytest.fixture
def model(fleet):
    """Attached after the fleet has started."""
    with ScriptedModel(key="sesame") as scripted:
        anyio.run(api.attach_server, "gpu-box", scripted.url)
        yield scripted


class Tireless(BaseHTTPRequestHandler):
    """Starts an answer, and then waits for its client to hang up."""

    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + LISTING)

    def do_POST(self):
        if json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("stream"):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {}\n\n")
        self.server.working.set()
        self.rfile.read()
        self.server.cancelled.set()


def test_an_attached_servers_models_keep_their_names(watchbill, fleet, model):
    model.script = ["Ahoy.", call("file", path="a.txt")]
    client = fleet.client()
    assert [(card.id, card.owned_by) for card in client.models.list()] == [("scripted", "gpu-box")]
    assert client.chat.completions.create(**HELLO, seed=7).choices[0].message.content == "Ahoy."
    assert model.asked[0].body == HELLO | {"seed": 7}
    with client.chat.completions.stream(**HELLO) as stream:
        (made,) = stream.get_final_completion().choices[0].message.tool_calls
    assert json.loads(made.function.arguments) == {"path": "a.txt"}
    assert "on gpu-box" in watchbill("fleet", "list").stdout

    watchbill("fleet", "detach", "gpu-box")
    with pytest.raises(openai.NotFoundError) as missing:
        client.chat.completions.create(**HELLO)
    assert missing.value.code == "model_not_found"


def test_an_upstreams_failures_reach_the_client(fleet, model):
    model.script = [Answer("Slow down.", status=429, retry_after=3), Answer("Half of this arrives.", broken=True)]
    with pytest.raises(openai.RateLimitError, match="Slow down") as limited:
        fleet.client().chat.completions.create(**HELLO)
    assert limited.value.response.headers["retry-after"] == "3"
    with pytest.raises(openai.APIError, match="broke off"):
        list(fleet.client().chat.completions.create(**HELLO, stream=True))


def test_a_server_that_went_down_is_named(fleet):
    with ScriptedModel() as gone:
        anyio.run(api.attach_server, "attic", gone.url)
    with pytest.raises(openai.InternalServerError, match="attic does not answer"):
        fleet.client().chat.completions.create(**HELLO)
    with pytest.raises(WatchbillError, match="does not answer"):
        anyio.run(api.attach_server, "again", gone.url)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_the_work(fleet, stream):
    with HTTPServer(("127.0.0.1", 0), Tireless) as server:
        server.working, server.cancelled = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        anyio.run(api.attach_server, "box", f"127.0.0.1:{server.server_port}")
        assert anyio.run(api.ensure_model, "scripted", pytest.fail) == api.ServedModel("scripted", 777)

        body = json.dumps(HELLO | {"stream": stream})
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", httpx2.URL(fleet.base_url).port)) as client:
            client.sendall((head + body).encode())
            assert server.working.wait(60)
        assert server.cancelled.wait(60)
        server.shutdown()


def test_every_refusal_has_openais_shape(fleet, model):
    model.otherwise = "Fine."
    chat = "/v1/chat/completions"
    cases = [
        (400, chat, {"content": b"{"}),
        (400, chat, {"json": []}),
        (400, chat, {"json": HELLO | {"messages": []}}),
        (400, chat, {"json": {"messages": HELLO["messages"]}}),
        (400, chat, {"json": HELLO | {"tools": [{}]}}),
        (403, chat, {"json": HELLO, "headers": {"Origin": "https://example.com"}}),
        (403, chat, {"json": HELLO, "headers": {"Host": "example.com"}}),
        (404, chat, {"json": HELLO | {"model": "../.."}}),
        (404, "/v1/nothing", {}),
        (405, "/v1/models", {}),
    ]
    with httpx2.Client(base_url=fleet.base_url.removesuffix("/v1"), trust_env=False) as http:
        for status, path, options in cases:
            response = http.post(path, **options)
            assert (response.status_code, set(response.json()["error"])) == (
                status,
                {"message", "type", "param", "code"},
            )
        assert http.get("/healthz").json()["product"] == "watchbill"
        assert http.post(chat, content=json.dumps(HELLO).replace("hello", "\\ud83d")).status_code == 200


def test_a_fleet_attached_to_itself_does_not_loop(watchbill, fleet):
    assert watchbill("fleet", "attach", "mirror", f"{fleet.base_url}/", "--json").json["models"] == []
    with pytest.raises(openai.NotFoundError):
        fleet.client().chat.completions.create(**HELLO)


def test_a_busy_port_is_named(watchbill):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in watchbill("fleet", "serve", "--port", taken.getsockname()[1], status=1).stderr


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("a b", "127.0.0.1:1"),
        ("a", "ftp://127.0.0.1:1"),
        ("a", "127.0.0.1:port"),
        ("a", "http://me:secret@127.0.0.1:1"),
    ],
)
def test_a_bad_name_or_address_is_a_wrong_call(name, url):
    with pytest.raises(UsageError) as refusal:
        anyio.run(api.attach_server, name, url)
    assert "secret" not in str(refusal.value)


EVENTS = (
    b'data: {"choices": [{"delta": {"content": "\\"finish_reason\\": \\"data: [DONE]"}, "finish_reason": null}]}\n\n'
    b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'
)


def relayed(*chunks):
    async def collect():
        async def upstream():
            for chunk in chunks:
                yield chunk

        return b"".join([lines async for lines in checked_events(upstream())])

    return [line.removeprefix("data: ") for line in anyio.run(collect).decode().splitlines() if line]


@given(st.integers(0, len(EVENTS)), st.integers(1, 40))
def test_a_stream_ends_in_done_only_if_it_was_complete(cut, size):
    *events, last = relayed(*(EVENTS[:cut][start : start + size] for start in range(0, cut, size)))
    assert all("choices" in json.loads(event) for event in events)
    assert last == "[DONE]" if len(events) == 2 else json.loads(last)["error"]["code"] == "broken_answer"


def test_an_error_inside_a_stream_gets_openais_shape():
    (event,) = relayed(b'data: {"error":{"code":500,"message":"No memory.","type":"server_error"}}\n\n')
    assert json.loads(event)["error"] == {"message": "No memory.", "type": "server_error", "param": None, "code": None}
