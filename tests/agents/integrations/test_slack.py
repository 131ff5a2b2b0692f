"""The real SDK, against a stand-in for Slack's Web API and its Socket Mode."""

import asyncio
from uuid import uuid4

import pytest
from aiohttp import web

from watchbill.agents import TurnRequest, working
from watchbill.agents.catalogue.policy import ToolPolicy
from watchbill.agents.workflows.run import Trigger
from watchbill.testing import call

pytestmark = pytest.mark.anyio

BOT_TOKEN, APP_TOKEN = "xoxb-stand-in-token", "xapp-stand-in-token"


class Slack:
    def __init__(self):
        self.calls = asyncio.Queue()
        self.acks = asyncio.Queue()
        self.connected = asyncio.Event()
        self.failures = []

    async def api(self, request):
        method = request.match_info["method"]
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        if self.failures:
            return web.json_response({"ok": False}, status=self.failures.pop(), headers={"Retry-After": "0"})
        if method.startswith("chat."):
            self.calls.put_nowait((method, await request.json()))
        return web.json_response({"ok": True, "user_id": "UBOT", "url": f"ws://{request.host}/link"})

    async def link(self, request):
        self.socket = web.WebSocketResponse()
        await self.socket.prepare(request)
        await self.socket.send_json({"type": "hello"})
        self.connected.set()
        async for message in self.socket:
            self.acks.put_nowait(message.json())
        return self.socket

    async def send(self, kind, payload):
        envelope = {"envelope_id": str(uuid4())}
        await self.socket.send_json(envelope | {"type": kind, "payload": payload, "accepts_response_payload": False})
        assert await asyncio.wait_for(self.acks.get(), 20) == envelope

    async def event(self, **fields):
        event = {"type": "app_mention", "user": "UANN", "channel": "C1", "ts": "1.1", "text": "<@UBOT> Hi."} | fields
        await self.send("events_api", {"type": "event_callback", "event_id": str(uuid4()), "event": event})

    async def press(self, message, label, user):
        [button] = [one for one in message["blocks"][-1]["elements"] if one["text"]["text"] == label]
        where = {"channel": {"id": message["channel"]}, "message": {"ts": "9.9", "blocks": message["blocks"]}}
        await self.send("interactive", {"type": "block_actions", "user": {"id": user}, "actions": [button]} | where)

    async def next(self, method="chat.postMessage"):
        called, body = await asyncio.wait_for(self.calls.get(), 20)
        assert called == method, body
        return body


@pytest.fixture
async def slack(serve, start, stack, monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    slack = Slack()
    url = await serve([web.post("/api/{method}", slack.api), web.get("/link", slack.link)])
    slack.runtime, _ = await start(
        SLACK_BOT_TOKEN=BOT_TOKEN, SLACK_APP_TOKEN=APP_TOKEN, SLACK_ALLOWED_SENDERS="UANN", SLACK_API_URL=f"{url}/api/"
    )
    await stack.enter_async_context(working(slack.runtime))
    await asyncio.wait_for(slack.connected.wait(), 20)
    return slack


async def test_allowed_people_are_answered_once_and_in_place(slack, model):
    model.script = ["Hello <!channel> & all.", "A line.\n" * 600]
    await slack.event(user="UEVE", ts="0.1")
    await slack.event(bot_id="B1", ts="0.2")
    await slack.event(type="message", channel_type="im", subtype="message_changed", ts="0.3")
    await slack.event(type="message", channel_type="channel", ts="0.4")
    await slack.event(text="<@UBOT> Is 1 &lt; 2?")
    await slack.event(text="<@UBOT> Is 1 &lt; 2?")
    reply = await slack.next()
    assert (reply["channel"], reply["thread_ts"]) == ("C1", "1.1")
    assert reply["text"] == "Hello &lt;!channel&gt; &amp; all."
    assert model.asked[0].messages[-1].text.endswith("[UANN]: Is 1 < 2?")

    await slack.event(type="message", channel_type="im", channel="D1", text="Say a lot.")
    parts = [await slack.next(), await slack.next()]
    assert [(part["channel"], part.get("thread_ts")) for part in parts] == [("D1", None)] * 2
    assert "".join(part["text"] for part in parts).split("\n")[:600] == ["A line."] * 600
    assert len(model.asked) == 2


async def test_an_approval_is_asked_and_given_with_buttons(slack, model, workspace):
    await slack.runtime.catalogue.create(ToolPolicy, {"id": "ask", "tool_name": "file", "action": "require_approval"})
    model.script = [call("file", operation="write", path="a.txt", content="new"), "Written."]
    await slack.event()
    question = await slack.next()
    assert '"path": "a.txt"' in question["blocks"][0]["text"]["text"]

    await slack.press(question, "Approve", "UEVE")
    assert "not allowed" in (await slack.next("chat.postEphemeral"))["text"]
    assert not (workspace / "a.txt").exists()

    await slack.press(question, "Approve", "UANN")
    assert {(await slack.calls.get())[1]["text"] for _ in range(2)} == {"Approved by <@UANN>.", "Written."}
    assert (workspace / "a.txt").read_text() == "new"
    assert (await slack.runtime.approvals.recent())[0].decided_by == "slack:UANN"

    await slack.press(question, "Deny", "UANN")
    assert "already approved" in (await slack.next("chat.postEphemeral"))["text"]


async def test_a_workflow_gate_is_decided_with_buttons(slack, model, files):
    files({"workflows/ship.yaml": "steps: [{id: ship, prompt: Ship it., requires_approval: true}]"})
    model.otherwise = "Shipped."
    runtime = slack.runtime
    channel = await runtime.channels.open("default", client_id="slack:C2")
    await runtime.workflows.trigger("ship", Trigger(bot_id="default", channel_id=channel.id))
    question = await slack.next()
    assert (question["channel"], model.asked) == ("C2", [])
    await slack.press(question, "Approve", "UANN")
    texts = [(await slack.calls.get())[1]["text"] for _ in range(2)]
    assert "Approved by <@UANN>." in texts
    assert any("Shipped." in text for text in texts)


async def test_a_turn_from_elsewhere_is_mirrored_and_the_socket_is_renewed(slack, model):
    model.script, slack.failures = ["Fine.", "Still here."], [503]
    await slack.runtime.send(TurnRequest("How is it going?"), client_id="slack:C7")
    posts = [await slack.next(), await slack.next()]
    assert [(post["channel"], post["text"]) for post in posts] == [
        ("C7", "Asked elsewhere: How is it going?"),
        ("C7", "Fine."),
    ]

    slack.connected.clear()
    await slack.socket.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await asyncio.wait_for(slack.connected.wait(), 20)
    await slack.event()
    assert (await slack.next())["text"] == "Still here."
