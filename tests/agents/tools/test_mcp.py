import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.runtime_fixtures import eventually
from watchbill.agents import check_config
from watchbill.testing import call

pytestmark = pytest.mark.anyio

SERVER = str(Path(__file__).with_name("harbour_server.py"))
STDIO = {"command": sys.executable, "args": [SERVER], "env": {"HARBOUR": "pipe", "TIDES_TOKEN": "${TIDES:-t0ps3cret}"}}


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        process = subprocess.Popen(
            [sys.executable, SERVER, str(fd)], pass_fds=[fd], env=os.environ | {"HARBOUR": "web"}
        )
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        process.kill()
        process.wait()


def stdio_servers():
    return [
        child
        for child in psutil.Process().children()
        if child.status() != "zombie" and child.cmdline()[-1:] == [SERVER]
    ]


async def test_http_and_stdio_servers_with_the_same_tools(url, files, grant, together, use, model, api, monkeypatch):
    monkeypatch.setenv("WEB_KEY", "key-of-the-web")
    files({"mcp.yaml": json.dumps({"web": {"url": url, "api_key": "${WEB_KEY}"}, "pipe": STDIO})})
    grant(mcp_servers=["web", "pipe"])
    assert await together(
        call("web__depth", berth=3),
        call("pipe__depth", berth=4),
        call("web__caller_key"),
        call("pipe__caller_key"),
        call("web__depth", berth="deep"),
    ) == [
        "3 m at web",
        "4 m at pipe",
        "Bearer [REDACTED]",
        "[REDACTED] None",
        "{\"error\":\"berth: 'deep' is not of type 'integer'\"}",
    ]
    assert "no such berth" in (await use("pipe__depth", berth=10))["error"]

    await api.post("/tool-policies", json={"tool_name": "depth", "action": "deny"})
    assert "denied by policy" in (await use("web__depth", berth=3))["error"]

    assert "'pipe' failed" in (await use("pipe__die"))["error"]
    assert await use("pipe__caller_key") == "[REDACTED] None"
    [started] = stdio_servers()
    files({"mcp.yaml": json.dumps({"web": {"url": url, "api_key": "${WEB_KEY}"}})})
    assert await use("caller_key") == "Bearer [REDACTED]"
    await asyncio.to_thread(eventually, lambda: not started.is_running())


async def test_a_stored_server_keeps_its_secrets_and_outlasts_a_hung_call(url, grant, use, api, talk):
    server = {"id": "web", "url": url, "headers": {"Authorization": "Bearer stored-secret"}, "timeout": 2}
    assert "stored-secret" not in (await api.post("/admin/mcp-servers", json=server)).text
    assert "stored-secret" not in str(await talk.runtime.database.rows("SELECT body FROM definitions"))
    grant(mcp_servers=["web"])
    assert "no answer within 2 seconds" in (await use("hang"))["error"]
    assert await use("caller_key") == "Bearer [REDACTED]"


async def test_dead_and_hung_servers_leave_the_rest_and_are_not_tried_on_every_turn(url, files, grant, use, talk):
    with socket.create_server(("127.0.0.1", 0)) as hung, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        servers = {
            "hung": {"url": f"http://127.0.0.1:{hung.getsockname()[1]}", "timeout": 0.5},
            "dead": {"url": f"http://127.0.0.1:{dead.getsockname()[1]}"},
            "absent": {"command": "no-such-program"},
            "crashing": {"command": "sh", "args": ["-c", "echo tried >> tries"]},
        }
        files({"mcp.yaml": json.dumps(servers | {"web": {"url": url}})})
        grant(mcp_servers=[*servers, "web"])
        for berth in range(3):
            assert await use("depth", berth=berth) == f"{berth} m at web"
    assert [event["message"].split("'")[1] for event in await talk.events("warning")] == list(servers)
    assert len((talk.runtime.settings.config / "tries").read_text().split()) < 3


def test_check_names_a_broken_entry_and_loads_the_others(files, config):
    files({"mcp.yaml": "a: {url: 7}\nb: {command: x, evn: {}}\nc: {url: 'http://localhost/mcp'}\nd: {ulr: x}"})
    report = check_config(config)
    assert report.loaded["mcp_servers"] == 2
    assert "mcp.yaml:1: url: the address must begin" in report.errors[0]
    assert "mcp.yaml:4: the server 'd' has no url and no command, and is skipped" in report.warnings[1]
    assert "mcp.yaml:2: unknown key 'evn'. Did you mean 'env'?" in report.warnings[0]


@pytest.mark.parametrize("path", ["/mcp", "/sse", "/moved/sse"])
async def test_every_kind_of_content_on_either_transport_from_a_pasted_entry(url, files, grant, use, model, path):
    files({"mcp.yaml": json.dumps({"mcpServers": {"web": {"url": url.replace("/mcp", path)}}})})
    grant(mcp_servers=["web"])
    await use("chart")
    result, shown = model.asked[-1].messages[-2:]
    assert result.text.splitlines() == [
        "[image/png chart://1]",
        "[image/png]",
        "[audio/wav]",
        "[Approaches chart://2]",
        '{"scale":5000}',
        "[An image is empty, or is not base64.]",
    ]
    assert shown.media == ["image"]


async def test_an_older_server_announces_new_tools_and_forgets_sessions(files, grant, use, talk):
    """It follows the protocol of 2025-06-18, to which the SDK's own server cannot be held."""
    sessions, tools, calls = [], ["learn"], []

    async def serve(request):
        asked, session = await request.json(), request.headers.get("Mcp-Session-Id")
        if asked["method"] != "initialize" and session not in sessions:
            return web.Response(status=404 if session else 400)
        events, result = [], {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in tools]}
        if asked["method"] == "initialize":
            sessions.append(session := str(uuid4()))
            about = {"name": "old", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        elif asked["method"] == "tools/call":
            calls.append(asked["params"]["name"])
            tools[1:] = ["learnt"]
            events, result = [{"method": "notifications/tools/list_changed"}], {"content": []}
        if "id" not in asked:
            return web.Response(status=202)
        events.append({"id": asked["id"], "result": result})
        text = "".join(f"data: {json.dumps(event | {'jsonrpc': '2.0'})}\n\n" for event in events)
        return web.Response(text=text, content_type="text/event-stream", headers={"Mcp-Session-Id": session})

    (app := web.Application()).router.add_post("/mcp", serve)
    async with TestServer(app, host="127.0.0.1") as server:
        files({"mcp.yaml": json.dumps({"old": {"url": str(server.make_url("/mcp"))}})})
        grant(mcp_servers=["old"])
        await use("learn")
        while len(await talk.runtime.toolbox.mcp.tools(talk.turn, ["old"], [])) < 2:
            await asyncio.sleep(0.01)
        sessions.clear()
        await use("learnt")
        assert (calls, len(sessions)) == (["learn", "learnt"], 1)
