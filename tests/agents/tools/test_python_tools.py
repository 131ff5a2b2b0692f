import base64
import importlib.util
import os

import pytest

from watchbill.agents import check_config
from watchbill.testing import call

pytestmark = pytest.mark.anyio

SPINDREL = """
from app.tools.registry import register, get_settings
from app.agent import context

setting = get_settings()
UNIT = setting("DEPTH_UNIT", "m")

@register({"type": "function", "function": {"name": "depth", "description": "Depth.", "parameters": {"type": "object",
    "properties": {"berth": {"type": "string"}, "tide": {"type": "number"}}, "required": ["berth"]}}})
async def berth_depth(berth, tide=None):
    from app.agent.context import current_client_id
    return {"berth": berth, "unit": UNIT, "bot": context.current_bot_id.get(), "client": current_client_id.get()}
"""

HINTED = '''
from __future__ import annotations
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal
from pydantic import Field
from watchbill.agents import register

@dataclass
class Boat:
    length: float

@register
def book(boat: Boat, day: date, nights: Annotated[int, Field(description="How long")] = 1,
         side: Literal["n", "s"] = "n"):
    """Book a berth."""
    return {"metres": boat.length * nights, "weekday": day.strftime("%A"), "day": day}
'''


def tool(name, body="return 'ok'", decorator="@register"):
    return f"from watchbill.agents import register\n{decorator}\nasync def {name}():\n    {body}\n"


async def test_a_spindrel_tool_works_unchanged_and_its_paths_stay_its_own(files, grant, use, monkeypatch):
    monkeypatch.setenv("DEPTH_UNIT", "ft")
    files({"tools/depth.py": "\ufeff" + SPINDREL.replace("\n", "\r\n")})
    grant("depth")
    assert await use("depth", berth="C4", tide=None) == {
        "berth": "C4",
        "unit": "ft",
        "bot": "default",
        "client": "test",
    }
    assert await use("depth", tide="high") == {
        "error": "tide: 'high' is not of type 'number'; 'berth' is a required property"
    }
    assert importlib.util.find_spec("app") is None


async def test_type_hints_give_the_schema_and_the_values(files, grant, use, model):
    files({"tools/book.py": HINTED})
    grant("book")
    result = await use("book", boat={"length": 6}, day="2031-05-04", nights=2)
    assert result == {"metres": 12, "weekday": "Sunday", "day": "2031-05-04"}
    offered = model.asked[0].body["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == ("Book a berth.", ["boat", "day"])
    assert offered["parameters"]["properties"]["nights"] == {"default": 1, "description": "How long", "type": "integer"}
    assert "side" in (await use("book", boat={"length": 6}, day="2031-05-04", side="e"))["error"]
    assert "day" in (await use("book", boat={"length": 6}, day="soon"))["error"]


async def test_a_failing_tool_is_an_error_for_the_model(files, grant, together, talk):
    bodies = {"raises": "raise KeyError('C9')", "exits": "raise SystemExit", "says": 'return \'{"error": "full"}\''}
    files({f"tools/{name}.py": tool(name, body) for name, body in bodies.items()})
    grant(*bodies)
    results = await together(*map(call, bodies))
    assert results == ['{"error":"\'C9\'"}', '{"error":"SystemExit"}', '{"error": "full"}']
    assert [record["error"] for record in talk.transcript() if record["type"] == "tool_result"] == [True] * 3


async def test_a_result_can_carry_an_action_and_images(files, grant, use, talk, model):
    image = {"mime_type": "image/png", "base64": base64.b64encode(b"\x89PNG1234").decode()}
    result = {"message": "Look.", "client_action": {"type": "beep"}, "injected_images": [image]}
    files({"tools/snap.py": tool("snap", f"return {result}")})
    grant("snap")
    await use("snap")
    assert (await talk.events("response"))[0]["client_actions"] == [{"type": "beep"}]
    assert next(said.text for said in model.asked[-1].messages if said.role == "tool").startswith("Look.")
    assert image["base64"] in str(model.asked[-1].body)


async def test_a_changed_file_is_loaded_again(files, grant, use):
    grant("version")
    for text in ("one", "three"):
        files({"tools/version.py": tool("version", f"return {text!r}")})
        assert await use("version") == text


@pytest.fixture
def _more_folders(monkeypatch):
    monkeypatch.setenv("WATCHBILL_TOOL_DIRS", "more")
    monkeypatch.setenv("WATCHBILL_INTEGRATION_DIRS", "others")


async def test_every_folder_loads_later_ones_win_and_helpers_import(_more_folders, files, grant, together):
    files(
        {
            "tools/_shared.py": "WORD = 'shared'",
            "tools/a.py": tool("a", "import _shared; from tools._shared import WORD; return WORD + _shared.WORD"),
            "tools/b.py": tool("b"),
            "more/b.py": tool("b", "return 'later'"),
            "others/tides/config.py": "calls = []",
            "others/tides/tools/c.py": tool("c", "from integrations.tides.config import calls; calls.append(1)"),
            "others/tides/tools/d.py": tool("d", "from .. import config; return config.calls").replace(
                "watchbill.agents", "integrations._register"
            ),
        }
    )
    grant(*"abcd")
    assert await together(*map(call, "abcd")) == ["sharedshared", "later", "null", "[1]"]


def test_check_names_each_broken_file_and_what_reaches_further(files, config):
    files(
        {
            "tools/good.py": tool("good", "from app.db.engine import async_session"),
            "tools/deep.py": "import json\nfrom app.config import settings\n",
            "tools/syntax.py": "\ndef (",
            "tools/exits.py": "raise SystemExit(3)",
            "tools/schema.py": tool("x", decorator="@register({'name': 'x', 'parameters': {'required': 7}})"),
            "tools/_skipped.py": "raise RuntimeError",
        }
    )
    report = check_config(config)
    assert report.loaded["tools"] == 1
    assert [error.partition("/tools/")[2].split(": ")[0] for error in report.errors] == [
        "deep.py:2",
        "exits.py:1",
        "schema.py:2",
        "syntax.py:2",
    ]
    assert "app.config.settings is a part of Spindrel" in report.errors[0]
    [warning] = report.warnings
    assert "good.py:4: app.db.engine.async_session is a part of Spindrel" in warning


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("WATCHBILL_PYTHON_LOAD_TIMEOUT", "2")


async def test_a_file_that_hangs_as_it_loads_is_stopped_and_counts_once_mended(impatient, files, grant, use, talk):
    os.mkfifo(gate := talk.runtime.settings.config / "gate")
    files({"tools/slow.py": f"open({str(gate)!r}).read()\n{SPINDREL}"})
    grant("depth")
    assert "no tool 'depth'" in (await use("depth", berth="C4"))["error"]
    assert "slow.py:1: this file was still loading" in str(talk.runtime.catalogue.errors())
    files({"tools/slow.py": SPINDREL})
    assert (await use("depth", berth="C4"))["berth"] == "C4"


async def test_what_a_file_opens_as_it_loads_serves_its_async_tools(files, grant, use):
    opening = "import asyncio, sqlite3\nloop, store = asyncio.get_event_loop(), sqlite3.connect(':memory:')\n"
    files({"tools/count.py": opening + tool("count", "return str(store.execute('SELECT 7').fetchone()[0])")})
    grant("count")
    assert await use("count") == "7"
