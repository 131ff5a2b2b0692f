"""The gateway's own behaviour, in front of scripted servers."""

import json
import shutil
import socket
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer

import anyio
import httpx2
import openai
import pytest

from tests.fleet.processes import EMBEDDER, serving
from watchbill import fleet as api
from watchbill.base.errors import UsageError, WatchbillError
from watchbill.base.node_key import key_id
from watchbill.testing import Answer, ScriptedModel, call

HELLO = {"model": "scripted", "messages": [{"role": "user", "content": "hello"}]}
LISTING = b'{"data": [{"id": "scripted", "max_model_len": 777}]}'
JSON = b"200 OK\r\nContent-Type: application/json\r\n\r\n"
EVENTS = b"200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


@pytest.fixture(scope="module")
def shared_fleet(tmp_path_factory):
    home = tmp_path_factory.mktemp("node")
    with serving(HOME=home, CACHE=home / "cache", FLEET_KEY_GPU_BOX="sesame") as running:
        yield running


@pytest.fixture
def fleet(shared_fleet, monkeypatch):
    """It starts each test with no server attached and nothing measured."""
    shared_fleet.adopt(monkeypatch)
    for name in ("attached.yaml", "traffic.jsonl"):
        (shared_fleet.home / "fleet" / name).unlink(missing_ok=True)
    shutil.rmtree(api.registry_folder(), ignore_errors=True)
    return shared_fleet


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


class Ollama(BaseHTTPRequestHandler):
    """Tells its window only once the model is loaded."""

    def do_GET(self):
        loaded = [{"name": "scripted:latest", "context_length": 100}] if self.server.posts else []
        body = {"version": "0.12.0", "models": loaded, "data": [{"id": "scripted:latest", "owned_by": "library"}]}
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(body).encode())

    def do_POST(self):
        self.server.asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(self.path)
        self.do_GET()


class Careless(Tireless):
    """Gives its server's bytes, whatever it is asked."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.0 " + self.server.answer)
        if self.server.lingers:
            self.rfile.read()


@pytest.fixture
def careless(fleet):
    with ThreadingHTTPServer(("127.0.0.1", 0), Careless) as server:
        server.lingers = False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        anyio.run(api.attach_server, "box", f"127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.mark.parametrize("stream", [False, True])
def test_what_is_no_answer_is_never_a_200(fleet, careless, stream):
    for answer, cause in [
        (JSON + b'{"choices": [{"mess', "no whole answer"),
        (JSON + b"<html>", "no whole answer"),
        (JSON + b'{"error": {"message": "No memory."}}', "No memory."),
        (EVENTS, "answer"),
        (EVENTS + b"data: [DONE]\n\n", "answer"),
        (JSON + b"[" * 100_000, "no whole answer"),
        (b"308 Moved\r\nLocation: /v2\r\n\r\n", "HTTP 308 and no answer, and points to /v2"),
    ]:
        careless.answer = answer
        response = fleet.post("/v1/chat/completions", **HELLO, stream=stream)
        assert response.status_code == 502
        assert cause in response.json()["error"]["message"]
    assert {run.status for run in api.measurements_of_runs()} == {"failed"}


def test_an_answer_that_clients_can_read_passes_unchanged(fleet, careless):
    body = b'{"choices": [{"message": {"content": "\\ud83d"}, "logprobs": -Infinity}], "usage": {"prompt_tokens": 3}}'
    careless.answer = JSON + body
    assert fleet.post("/v1/chat/completions", **HELLO).content == body
    assert [run.tokens_in for run in api.measurements_of_runs()] == [3]


def test_a_server_that_cannot_stream_is_streamed_for(fleet, careless):
    made = {"id": "a", "type": "function", "function": {"name": "file", "arguments": "{}"}}
    message = {"role": "assistant", "content": "Ahoy.", "tool_calls": [made]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    careless.answer = JSON + json.dumps({"choices": [choice], "usage": {"prompt_tokens": 3}}).encode()
    first, last = fleet.client().chat.completions.create(**HELLO, stream=True, stream_options={"include_usage": True})
    delta = first.choices[0].delta
    assert (delta.content, delta.tool_calls[0].index, last.usage.prompt_tokens) == ("Ahoy.", 0, 3)


@pytest.mark.parametrize(("head", "lingers"), [(EVENTS, False), (EVENTS, True), (b"200 OK\r\n\r\n", False)])
def test_a_stream_ends_at_its_done_and_may_have_no_usage(fleet, careless, head, lingers):
    careless.answer = head + b'data: {"choices": [{"delta": {"content": "Ahoy."}}]}\n\ndata: [DONE]'
    careless.lingers = lingers
    result = anyio.run(api.run_text, api.TextRun("hello"))
    assert (result.text, result.tokens_out) == ("Ahoy.", None)


def test_a_damaged_file_is_not_the_clients_fault(fleet):
    (fleet.home / "fleet/attached.yaml").write_text("servers: [")
    with pytest.raises(openai.InternalServerError, match=r"attached\.yaml:1"):
        fleet.client().chat.completions.create(**HELLO)


def test_an_attached_servers_models_keep_their_names(watchbill, fleet, model):
    model.script = ["Ahoy.", call("file", path="a.txt")]
    client = fleet.client()
    assert [(card.id, card.owned_by) for card in client.models.list()] == [
        ("scripted", "gpu-box"),
        (EMBEDDER, "watchbill"),
    ]
    assert client.chat.completions.create(**HELLO, seed=7).choices[0].message.content == "Ahoy."
    assert model.asked[0].body == HELLO | {"seed": 7}
    with client.chat.completions.stream(**HELLO) as stream:
        (made,) = stream.get_final_completion().choices[0].message.tool_calls
    assert json.loads(made.function.arguments) == {"path": "a.txt"}
    assert "attached as gpu-box" in watchbill("fleet", "list").stdout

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


@pytest.mark.parametrize(
    "answer",
    [
        b'500 No\r\n\r\n{"error": {"message": "input (4001 tokens) is too large to process."}}',
        b'400 No\r\n\r\n{"object": "error", "message": "The maximum context length is 8 tokens.", "code": 400}',
        EVENTS + b'error: {"code":400,"message":"the request exceeds the available context size"}\n\ndata: [DONE]\n\n',
    ],
)
def test_each_servers_word_for_too_long_becomes_openais(fleet, careless, answer):
    careless.answer = answer
    response = fleet.post("/v1/chat/completions", **HELLO, stream=True)
    assert (response.status_code, response.json()["error"]["code"]) == (400, "context_length_exceeded")


def test_a_server_that_hangs_is_given_up(fleet, careless):
    careless.lingers = True
    with serving(FLEET_SILENCE_SECONDS=0.5) as impatient:
        for answer in (b"200 OK\r\n", JSON + b"{", EVENTS + b"data: {}\n\n"):
            careless.answer = answer
            with pytest.raises(openai.APIError, match=r"The server box .* 0\.5 s"):
                list(impatient.client().chat.completions.create(**HELLO, stream=True))


def test_a_runtime_is_added_with_one_file(fleet):
    path = api.registry_folder() / "runtimes/skiff.yaml"
    path.parent.mkdir(parents=True)
    fields = {"schema": 1, "serves": [], "backends": [], "owned_by": ["library"]}
    path.write_text(json.dumps(fields | dict.fromkeys(["id", "name", "summary", "license"], "skiff")))
    with HTTPServer(("127.0.0.1", 0), Ollama) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        assert anyio.run(api.attach_server, "box", f"127.0.0.1:{server.server_port}").runtime == "skiff"
        server.shutdown()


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
        (400, chat, {"json": HELLO | {"max_tokens": 10**400, "x_watchbill": {"dry_run": True}}}),
        (403, chat, {"json": HELLO, "headers": {"Origin": "https://example.com"}}),
        (403, chat, {"json": HELLO, "headers": {"Host": "example.com"}}),
        (404, chat, {"json": HELLO | {"model": "../.."}}),
        (404, "/v1/nothing", {}),
        (405, "/v1/models", {}),
        (413, chat, {"content": b"[" + b"{}," * 500_000 + b"{}]"}),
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


def test_real_traffic_is_summed_by_run_id_and_no_text_is_kept(watchbill, fleet, model):
    model.otherwise = "A secret reply."
    ask = partial(fleet.client().chat.completions.create, **HELLO, extra_headers={"X-Run-Id": "run-7"})
    usage = ask().usage
    assert all(chunk.choices and not chunk.usage for chunk in ask(stream=True))
    fleet.client().chat.completions.create(**HELLO)

    (run,) = api.measurements_of_runs(["run-7"])
    assert (run.tokens_in, run.tokens_out) == (2 * usage.prompt_tokens, 2 * usage.completion_tokens)
    assert (run.model_id, run.key_id, run.knobs) == ("scripted", key_id(), {"requests": 2})
    assert run.cost_usd == pytest.approx(run.wall_seconds / 3600 * 0.10)
    assert len(watchbill("fleet", "measurements", "--save", "--json").json) == len(api.read_measurements()) == 2
    kept = b"".join(path.read_bytes() for path in fleet.home.rglob("*") if path.is_file())
    assert b"run-7" in kept
    assert b"secret reply" not in kept
    assert b"hello" not in kept


@pytest.mark.parametrize("extension", ["x_watchbill", "x_spacepilot"])
def test_a_dry_run_asks_no_model_and_prices_the_measured_speed(fleet, model, extension):
    model.script = ["Ahoy."]
    dry_run = partial(fleet.post, "/v1/chat/completions", **HELLO, max_tokens=100, **{extension: {"dry_run": True}})
    assert "estimate" in dry_run(**{"x_watchbill": {}, extension: {"dry_run": True}}).json()["x_watchbill"]
    assert dry_run().json()[extension]["estimate"]["cost_usd"] is None
    fleet.client().chat.completions.create(**HELLO)
    estimate = dry_run().json()[extension]["estimate"]
    assert (estimate["source"], len(model.asked)) == ("measured", 1)
    assert 0 < estimate["cost_usd"] == pytest.approx(estimate["seconds"] / 3600 * 0.10)


def test_a_prompt_that_ollama_would_cut_is_refused(fleet):
    with HTTPServer(("127.0.0.1", 0), Ollama) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        assert anyio.run(api.attach_server, "box", f"127.0.0.1:{server.server_port}").runtime == "ollama"
        long = fleet.post("/v1/chat/completions", model="scripted", messages=[{"role": "user", "content": "a " * 200}])
        assert long.json()["error"]["code"] == "context_length_exceeded"
        image = [{"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 100_000}}]
        short = HELLO | {"messages": [{"role": "user", "content": image}], "max_completion_tokens": 7}
        assert fleet.post("/v1/chat/completions", **short).status_code == 200
        assert (server.posts, server.asked["max_tokens"]) == (["/api/generate", "/v1/chat/completions"], 7)
        server.shutdown()


def test_run_text_reads_stdin_and_takes_the_fleets_only_model(watchbill, model):
    model.script = ["Ahoy.", "Again.", Answer("Half of this arrives.", broken=True)]
    assert watchbill("fleet", "run", "text", input="hello").stdout == "Ahoy.\n"
    assert watchbill("fleet", "run", "scripted", "hello").stdout == "Again.\n"
    with pytest.raises(WatchbillError, match="broke off"):
        anyio.run(api.run_text, api.TextRun("hello"))


def test_spacepilots_routes_answer(fleet):
    assert fleet.get("/healthz")["contracts"] == {"inference": [1]}
    assert fleet.get("/api/compute/local-profile")["key_id"] == key_id()
    assert fleet.get("/api/compute/local-status")["loaded_models"] == []
    assert fleet.get("/api/compute/compatibility")["verdicts"]["kimi-k2"]["verdict"] == "wont_fit"
    recommended = fleet.get("/api/compute/models/recommended")["recommendations"]
    assert "smollm2-135m" in [one["catalogue_id"] for one in recommended]
    usable = {one["id"]: one["usable_here"] for one in fleet.get("/api/runtimes")["runtimes"]}
    assert usable == {"llama-cpp": True, "ollama": False, "onnx": True, "vllm": False}
    assert [one["model"] for one in fleet.get("/api/engines")["engines"]] == [EMBEDDER]
    assert fleet.get("/api/summary") == {"summaries": []}


def test_the_openapi_document_names_each_routes_records(fleet):
    document = fleet.get("/openapi.json")
    taken = document["paths"]["/v1/plan"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert document["components"]["schemas"][taken["$ref"].rpartition("/")[2]]["required"] == ["model"]
    assert all(fleet.get(path) for path, methods in document["paths"].items() if "get" in methods and "{" not in path)


def test_serving_beyond_loopback_needs_a_key():
    with pytest.raises(UsageError, match="needs a key"):
        anyio.run(partial(api.serve_fleet, 0, pytest.fail, host="0.0.0.0"))
