"""Servers that keep to less than the whole protocol."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from watchbill.agents import ProviderDefinition, UserMessage
from watchbill.agents.providers.directory import unheard
from watchbill.agents.providers.model import Model, ModelError, Prompt
from watchbill.agents.providers.services import provider_of

pytestmark = pytest.mark.anyio

CALLS = [{"id": "same", "function": {"name": "f", "arguments": arguments}} for arguments in ('{"a": 1}', {"a": 2})]
MESSAGE = {"content": "So.", "tool_calls": CALLS}
CHUNK = f"data: {json.dumps({'choices': [{'delta': MESSAGE}]})}\n\n"
BLOCKS = [{"type": "tool_use", "id": str(n), "name": "f", "input": {"a": n}} for n in (1, 2)]
ITEMS = [{"type": "function_call", "call_id": str(n), "name": "f", "arguments": f'{{"a": {n}}}'} for n in (1, 2)]


async def answer_to(provider_type, body, status=200):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(status)
            self.send_header("Content-Type", "text/event-stream" if isinstance(body, str) else "application/json")
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        provider = provider_of(ProviderDefinition(id="plain", provider_type=provider_type, base_url=url), 30)
        try:
            prompt = Prompt("", [UserMessage("Hi")], [])
            return await provider.complete(Model(provider, "m", 8192), prompt, "", unheard, ())
        finally:
            await provider.close()


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("litellm", {"choices": [{"message": MESSAGE}]}),
        ("openai", f"{CHUNK}data: [DONE]\n\n"),
        ("anthropic", {"content": [{"type": "text", "text": "So."}, *BLOCKS]}),
        ("openai-responses", {"output": [{"type": "message", "content": [{"text": "So."}]}, *ITEMS]}),
    ],
)
async def test_an_answer_in_one_piece_with_no_usage_and_no_reason(kind, body):
    answer = await answer_to(kind, body)
    assert (answer.text, [call.parsed() for call in answer.calls]) == ("So.", [{"a": 1}, {"a": 2}])
    assert len({call.id for call in answer.calls}) == 2


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (CHUNK, "broke off"),
        ("data: [DONE]\n\n", "broke off"),
        ({"choices": []}, "broke off"),
        ({"choices": [{"message": {}, "finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]}, "broke off"),
        ({"error": {"message": "Overloaded"}}, "Overloaded"),
    ],
)
async def test_less_than_an_answer_is_a_failure_that_may_pass(body, cause):
    with pytest.raises(ModelError, match=cause) as raised:
        await answer_to("litellm", body)
    assert raised.value.transient


def in_a_stream(**error):
    return f"{CHUNK}data: {json.dumps({'error': error})}\n\n"


@pytest.mark.parametrize(
    ("status", "body", "reason", "wait", "words"),
    [
        (400, [{"error": {"message": "API key not valid. Please pass a valid API key."}}], "set_up", 0, "the key"),
        (429, [{"error": {"message": "Quota.", "details": [{"retryDelay": "41s"}]}}], "rate_limited", 42, "Quota"),
        (400, {"error": {"message": "Provider failed", "metadata": {"raw": "No pier"}}}, "bad_request", 0, "No pier"),
        (429, {"error": {"message": "Request too large for gpt-4o on tokens per min"}}, "bad_request", 0, "Shorten"),
        (200, in_a_stream(code=429, message="Busy"), "rate_limited", 0, "Busy"),
        (200, in_a_stream(code=402, message="No credit"), "bad_request", 0, "No credit"),
        (200, in_a_stream(code=502, message="Gone"), "server_error", 0, "Gone"),
    ],
)
async def test_errors_that_their_status_does_not_tell(status, body, reason, wait, words):
    with pytest.raises(ModelError, match=words) as raised:
        await answer_to("litellm", body, status)
    assert (raised.value.reason, raised.value.retry_after) == (reason, wait)


async def test_ollama_is_asked_for_its_window_since_it_would_cut_a_prompt_silently():
    loaded = []

    async def load(request):
        loaded.append({"name": f"{(await request.json())['model']}:latest", "context_length": 4096})
        return web.json_response({"done": True})

    async def running(request):
        return web.json_response({"models": loaded})

    app = web.Application()
    app.add_routes([web.post("/api/generate", load), web.get("/api/ps", running)])
    async with TestServer(app, host="127.0.0.1") as server:
        provider = provider_of(
            ProviderDefinition(id="o", provider_type="ollama", base_url=str(server.make_url(""))), 30
        )
        assert [await provider.window_of("qwen3") for _ in range(2)] == [4096, 4096]
        assert len(loaded) == 1
    assert await provider.window_of("qwen3") is None
    await provider.close()
