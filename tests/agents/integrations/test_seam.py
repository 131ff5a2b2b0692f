"""An integration written for Spindrel's import paths."""

import asyncio
import json
import subprocess
import sys

import pytest

from watchbill.agents import TurnRequest, check_config
from watchbill.agents.channels import Binding
from watchbill.agents.integrations import EVENTS, Delivery
from watchbill.testing import call

PAGER = {
    "setup.py": """
SETUP = {"env_vars": [{"key": "PAGER_PIN", "required": True, "secret": True}], "webhook": {"path": "/in"}}
""",
    "_notes.py": """
import json, pathlib
def note(*words):
    with pathlib.Path(__file__).with_name("notes").open("a") as file:
        print(json.dumps(words), file=file)
""",
    "dispatcher.py": """
from app.agent.dispatchers import register
from integrations.pager._notes import note

class Pager:
    async def deliver(self, task, result, client_actions=None, extra_metadata=None):
        note("deliver", task.dispatch_config, result)
    async def post_message(self, dispatch_config, text, **options):
        note("post", dispatch_config, text)
        return True

register("beeper", Pager())
""",
    "hooks.py": f"""
from app.agent.hooks import IntegrationMeta, register_hook, register_integration
from ._notes import note

register_integration(IntegrationMeta(integration_type="beeper", client_id_prefix="beep:", user_attribution=None))
register_hook("after_tool_call", lambda ctx, **kw: 1 / 0)
for event in {EVENTS}:
    register_hook(event, lambda ctx, event=event, **kw: note("hook", event, ctx.bot_id))
""",
    "router.py": """
from fastapi import APIRouter
router = APIRouter()
router.get("/in")(lambda: "open")
router.get("/inner")(lambda: "closed")
""",
}


@pytest.fixture
def notes(files, config):
    """Installs the integration. Gives a way to wait for so many of its notes of one kind."""
    files({f"integrations/pager/{name}": text for name, text in PAGER.items()})
    (path := config / "integrations/pager/notes").touch()

    async def notes(kind, count):
        async with asyncio.timeout(20):
            while True:
                found = [words[1:] for words in map(json.loads, path.read_text().splitlines()) if words[0] == kind]
                if len(found) >= count:
                    return found
                await asyncio.sleep(0.01)

    return notes


@pytest.mark.anyio
async def test_hooks_hear_of_a_turn_and_a_claimed_channel_is_mirrored(notes, start, model):
    runtime, _ = await start(PAGER_PIN="246813579")
    model.script = [call("file", operation="list", path="."), "The PIN is 246813579."]
    await runtime.send(TurnRequest("Look."), client_id="beep:1")
    llm = ["before_llm_call", "after_llm_call"]
    expected = ["before_context_assembly", *llm, "before_tool_execution", "after_tool_call", *llm, "after_response"]
    assert await notes("hook", 8) == [[event, "default"] for event in expected]
    assert await notes("post", 2) == [[{"client_id": "beep:1"}, text] for text in ("Look.", "The PIN is [REDACTED].")]


@pytest.mark.anyio
async def test_results_go_where_their_type_or_their_channel_says(notes, start, model):
    runtime, _ = await start(PAGER_PIN="246813579")
    channel = await runtime.channels.open("default", client_id="desk")
    await runtime.channels.bind(channel, Binding("ward-3", "beeper", {"loud": True}))
    model.otherwise = "Quiet."
    for fields in ({"unattended": True}, {"dispatch_type": "beeper", "dispatch_config": {"by": "the client"}}):
        await (await runtime.send(TurnRequest("Not mirrored.", **fields), client_id="desk")).reply()

    session = {"session_id": str(channel.active_session_id)}
    places = [("none", None), ("nobody", {"a": 1}), ("", None), ("beeper", {"to": 7}), *[("internal", session)] * 2]
    for kind, config in places:
        await runtime.integrations.deliver(Delivery("t1", "default", channel.id, None, kind, config), f"To {kind}.")
    assert await notes("deliver", 2) == [[{"client_id": "ward-3", "loud": True}, "To ."], [{"to": 7}, "To beeper."]]

    await runtime.send(TurnRequest("Mirrored."), client_id="desk")
    assert [text for _, text in await notes("post", 2)] == ["Mirrored.", "Quiet."]
    assert "".join(said.text for said in model.asked[-1].messages).count("To internal.") == 1


@pytest.mark.anyio
async def test_a_router_needs_the_key_except_at_its_webhook(notes, start):
    runtime, client = await start(PAGER_PIN="246813579")
    key = {"Authorization": f"Bearer {runtime.settings.server_key()}"}
    assert (await client.get("/integrations/pager/in")).json() == "open"
    assert (await client.get("/integrations/pager/inner")).status_code == 401
    assert (await client.get("/integrations/pager/inner", headers=key)).json() == "closed"
    assert (await client.get("/integrations/nobody/in", headers=key)).status_code == 404
    listed = await client.get("/api/v1/admin/integrations", headers=key)
    assert "246813579" not in listed.text
    assert {one["id"]: len(one["missing_settings"]) for one in listed.json()}.items() >= {("pager", 0), ("slack", 2)}


def test_check_says_what_is_off_broken_or_unsupported(notes, files):
    files({"integrations/pager/process.py": "", "integrations/pager/router.py": "from app.db import x"})
    report = check_config()
    assert report.errors == []
    assert [warning.rpartition("/")[2][:45] for warning in report.warnings] == [
        "process.py: this file is not supported: side ",
        "The integration 'pager' is off until .env set",
    ]

    files({".env": "PAGER_PIN=246813579\nSLACK_BOT_TOKEN=xoxb-1\nWEBHOOK_SECRET=s"})
    report = check_config()
    [error] = report.errors
    assert "router.py:1" in error
    assert "app.db" in error
    assert "The integration 'slack' is off until .env sets SLACK_APP_TOKEN." in report.warnings
    assert len(report.warnings) == 2


def test_unconfigured_integrations_are_not_run(config):
    code = """
import sys
from watchbill.agents import check_config
assert check_config().warnings == []
print([getattr(module, "__file__", "") for module in sys.modules.values()])
"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "slack/setup.py" in loaded
    assert not any(name in loaded for name in ("slack_sdk", "slack/dispatcher", "webhook/hooks", "webhook/router"))
