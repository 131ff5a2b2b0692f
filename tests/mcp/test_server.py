import json
import os
import signal
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from tests.conftest import BIN
from tests.loop.sessions import FAILING, PASSING
from watchbill.loop import Choices, Installation
from watchbill.mcp import create_server

pytestmark = pytest.mark.anyio

SECRET = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"


async def call(client, tool, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result.content
    return result.content[0].text


async def test_a_real_client_lists_and_calls_every_tool(repo, session):
    past = session().ask(f"Fix the zebra adder with {SECRET}").edit().run(PASSING).say("Tests pass.")
    calls = {
        "lease": ({"action": "claim", "paths": ["src/**"], "intent": "Tidy"}, "holds src/**"),
        "task": ({"action": "create", "title": "Review"}, "[open] Review"),
        "message": ({"action": "send", "text": "Hello"}, "Posted in general."),
        "handoff": ({"goal": "Tidy", "summary": "All tests pass."}, "Validation: unknown"),
        "context": ({}, "Open tasks:"),
        "carry_forward": ({}, f"# Session {past.id}"),
        "search": ({"query": "zebra"}, "prompt: Fix the zebra"),
        "blame": ({"path": "calc.py"}, "edit calc.py (passed): Fix the zebra"),
        "rates": ({"by": "harness"}, "claude-code: 1 of 1 verified"),
    }
    server = StdioServerParameters(command=str(BIN / "watchbill"), args=["mcp"], cwd=repo, env=dict(os.environ))
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == set(calls)
        assert all("type" in about for tool in tools for about in tool.input_schema["properties"].values())
        for tool, (arguments, expected) in calls.items():
            text = await call(client, tool, **arguments)
            assert expected in text
            assert SECRET not in text


async def test_a_call_is_made_as_the_session_whose_hook_announced_it(repo, session, view):
    agent, other = session().ask().edit().run(FAILING), session()
    claim = {"action": "claim", "paths": ["calc.py"]}
    notes = {"goal": "Fix", "summary": "Tests pass.", "decisions": ["Use ints"], "open_threads": ["Floats"]}
    async with Client(create_server(repo)) as client:
        agent.hook("before_tool", tool_name="mcp__watchbill__lease", tool_input=claim)
        await call(client, "lease", **claim)
        assert agent.before_edit("calc.py") is None

        other.hook("before_tool", tool_name="mcp__watchbill__lease", tool_input=claim)
        assert agent.name in await call(client, "lease", fails=True, **claim)

        agent.hook("before_tool", tool_name="mcp__watchbill__handoff", tool_input=notes)
        assert "Validation: failed" in await call(client, "handoff", **notes)

    agent.edit().run(PASSING).stop("Mended.")
    [handoff] = view.packets.all()
    assert (handoff.validation.status, handoff.decisions) == ("passed", ["Use ints"])
    assert [task.title for task in view.tasks.all()] == ["Floats"]


async def test_a_task_goes_to_a_role_once_and_its_end_is_reported(repo):
    async with Client(create_server(repo, "ann")) as ann, Client(create_server(repo, "bob")) as bob:
        assert "Nobody was notified" in await call(ann, "task", action="create", title="Early", to="bob")
        assert "[claimed, bob] Early" in await call(bob, "context")
        task = (await call(ann, "task", action="create", title="Review", text="Mind the sign", to="bob"))[:8]
        assert f"task {task} [claimed, bob] Review" in await call(bob, "context")

        assert "bob's" in await call(ann, "task", action="start", id=task, fails=True)
        assert "Mind the sign" in await call(bob, "task", action="start", id=task)
        await call(bob, "task", action="start", id=task, fails=True)
        await call(bob, "task", action="done", id=task, text="It was fine.")

        news = await call(ann, "context")
        assert f"task {task} [done, bob] Review" in news
        assert "It was fine." in news
        assert "Review" not in await call(ann, "task", action="list")


async def test_messages_reach_their_reader_and_stay_within_bounds(repo):
    async with Client(create_server(repo, "ann")) as ann, Client(create_server(repo, "bob")) as bob:
        assert "No agent here is called bob" in await call(ann, "message", action="send", to="bob", text="Hello?")
        for _ in range(4):
            await call(bob, "message", action="send", to="ann", text=f"{SECRET} \x1b[2J" + "word " * 700)
        read = await call(ann, "message", action="read", limit="20", to=None)
    assert len(read) < 8100
    assert "@ann [REDACTED_GITHUB_TOKEN] word" in read
    assert not any(SECRET in path.read_text() for path in repo.glob(".seedrop/space/**/*.jsonl"))


async def test_no_handoff_is_left_where_the_user_has_refused_them(repo, view):
    Installation(repo).install([], Choices(handoffs=False))
    async with Client(create_server(repo)) as client:
        assert "turned handoffs off" in await call(client, "handoff", goal="Fix", summary="Done.", fails=True)
    assert view.packets.all() == []


async def test_leases_are_released_by_name_or_all_at_once(repo, view):
    async with Client(create_server(repo)) as client:
        await call(client, "lease", action="claim", paths=["a.py", "b.py", "c.py"])
        assert await call(client, "lease", action="release", paths=["b.py"]) == "Released: b.py."
        await call(client, "lease", action="release")
    assert view.leases.all() == []


@pytest.mark.parametrize(
    ("tool", "arguments", "complaint"),
    [
        ("lease", {"action": "steal"}, "$.action"),
        ("lease", {"action": "claim"}, "needs `paths`"),
        ("lease", {"action": "claim", "paths": ["../x"]}, "outside"),
        ("task", {"action": "done"}, "give `id`"),
        ("task", {"action": "create", "title": "x" * 121}, "the limit is 120"),
        ("task", {"action": "create", "title": "x", "to": "a/b"}, "$.to"),
        ("message", {"action": "send"}, "give `text`"),
        ("search", {"query": "x", "limit": 999}, "<= 20"),
        ("carry_forward", {"session": "none"}, "No session"),
        ("context", {"x" * 50_000: 1}, "unknown field"),
    ],
)
async def test_a_wrong_call_is_told_why_and_changes_nothing(repo, view, tool, arguments, complaint):
    async with Client(create_server(repo)) as client:
        text = await call(client, tool, fails=True, **arguments)
    assert complaint in text
    assert len(text) < 8100
    assert view.leases.all() == view.tasks.all() == []


HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "script", "version": "1"}}
OPENING = [{"id": 1, "method": "initialize", "params": HELLO}, {"method": "notifications/initialized"}]


def lines(*messages):
    return "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)


def test_requests_that_are_piped_in_are_all_answered(repo):
    calls = [{"id": id, "method": "tools/call", "params": {"name": name}} for id, name in [(2, "context"), (3, "nope")]]
    piped = lines(*OPENING, *calls)
    ran = subprocess.run([BIN / "watchbill", "mcp"], input=piped, cwd=repo, text=True, capture_output=True, check=True)
    replies = {reply["id"]: reply.get("error", {}).get("code") for reply in map(json.loads, ran.stdout.splitlines())}
    assert replies == {1: None, 2: None, 3: -32602}


def test_ctrl_c_ends_the_server_though_its_input_is_open(repo):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([BIN / "watchbill", "mcp"], cwd=repo, text=True, **pipes) as server:
        print(lines(*OPENING), end="", file=server.stdin, flush=True)
        server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert (server.wait(60), server.stderr.read()) == (-signal.SIGINT, "")
