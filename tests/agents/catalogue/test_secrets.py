import base64
import hashlib
import json
import logging
import re
import textwrap
from urllib.parse import quote_plus

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from watchbill.agents import Catalogue, Settings
from watchbill.agents.catalogue.hider import Hider
from watchbill.base.errors import NotFoundError
from watchbill.testing import call

VALUE = 'c0rrect/h"orse+battery&staple'
TOOL = """
import logging
from watchbill.agents import get_settings, register

setting = get_settings()

@register
def deploy() -> str:
    logging.getLogger("mine").warning("Using %s", setting("DEPLOY_TOKEN"))
    raise RuntimeError(f"{len(setting('DEPLOY_TOKEN'))} characters: {setting('DEPLOY_TOKEN')}")
"""


def everything_stored(conninfo):
    with psycopg.connect(conninfo) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'watchbill'").fetchall()
        return str([connection.execute(f"SELECT t::text FROM watchbill.{name} t").fetchall() for (name,) in tables])


@pytest.fixture
async def stored(api):
    response = await api.post("/admin/secret-values/", json={"name": "DEPLOY_TOKEN", "value": VALUE})
    assert response.status_code == 201, response.text
    return response.json()


@pytest.mark.anyio
async def test_a_scoped_secret_reaches_tools_and_nothing_else(talk, model, stored, files, database, workspace, caplog):
    files({"tools/deploy.py": TOOL, "bots/default.yaml": "id: default\nmemory_scheme: workspace-files"})
    shown = 'echo "$DEPLOY_TOKEN"; echo "user:$DEPLOY_TOKEN" | base64 -w 20; printf %s "$DEPLOY_TOKEN" | od -An -tx1'
    model.otherwise = "Done."
    model.script = [
        call("exec_command", command=f'{shown}; mkdir memory; echo "$DEPLOY_TOKEN" | tee a b > memory/MEMORY.md'),
        call("deploy"),
        call("file", operation="read", path="a"),
        call("file", operation="write", path="a", content="gone"),
    ]
    await talk.say(f"Deploy with {VALUE}.", secrets=["DEPLOY_TOKEN"], tools=["exec_command", "deploy"])
    command, tool, *_ = [said.text for said in model.asked[-1].messages if said.role == "tool"]
    assert (workspace / "b").read_text() == f"{VALUE}\n"
    assert json.loads(command)["stdout"].count("[REDACTED]") == 3
    assert f"{len(VALUE)} characters: [REDACTED]" in tool

    model.script = [call("exec_command", command='echo "[$DEPLOY_TOKEN]"'), call("deploy")]
    await talk.say("Again.", tools=["exec_command", "deploy"])
    command, tool = [said.text for said in model.asked[-1].messages if said.role == "tool"][-2:]
    assert (json.loads(command)["stdout"], json.loads(tool)["error"]) == ("[]\n", "0 characters: ")

    try:
        raise ValueError(VALUE)
    except ValueError:
        logging.getLogger("a.library").exception("It failed.")
    assert "Using [REDACTED]" in caplog.text
    prompts = [asked.body for asked in model.asked]
    for place in (prompts, everything_stored(database), talk.transcript(), talk.turn.traces, caplog.text, stored):
        assert "battery" not in str(place)


@pytest.mark.anyio
async def test_the_store_refuses_what_it_cannot_keep(talk, api, stored):
    with pytest.raises(NotFoundError, match="Did you mean 'DEPLOY_TOKEN'"):
        await talk.say("Go.", secrets=["DEPLOY_TOKN"])
    for name, value, status in [("DEPLOY_TOKEN", VALUE, 409), ("a b", VALUE, 400), ("PIN", "1234", 400)]:
        response = await api.post("/admin/secret-values", json={"name": name, "value": value})
        assert (response.status_code, value in response.text) == (status, False)
    assert (await api.put("/admin/secret-values/DEPLOY_TOKEN", json={"name": "OTHER"})).status_code == 400
    assert (await api.put("/admin/secret-values/DEPLOY_TOKEN", json={"description": "For deploys."})).is_success
    [listed] = (await api.get("/admin/secret-values/")).json()
    assert (listed["description"], listed["has_value"], "value" in listed) == ("For deploys.", True, False)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text('abcXYZ019/+&"\\é', min_size=12, max_size=40), st.binary(max_size=5), st.integers(3, 80))
def test_encoded_and_wrapped_forms_are_hidden(secret, before, width):
    data = before + secret.encode() + b"\n"
    for form in (secret, json.dumps(secret), quote_plus(secret), data.hex(), base64.b64encode(data).decode()):
        hidden = Hider([secret]).hide("\n".join(textwrap.wrap(form, width)))
        assert "[REDACTED]" in hidden
        assert len("".join(hidden.replace("[REDACTED]", "").split())) <= 12


def test_a_long_secret_is_hidden_whole_numbered_or_cut_short():
    lines = [hashlib.sha256(bytes([number])).hexdigest() for number in range(50)]
    hide = Hider([secret := "\n".join(lines)]).hide
    numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines))
    for text in (secret, json.dumps(secret), numbered, secret[:1000]):
        assert not re.search("[0-9a-f]{30}", hide(text))
    assert hide("Nothing here.") == "Nothing here."


def test_short_keys_and_passwords_in_addresses_are_hidden_but_not_placeholders(files):
    files({".env": "LITELLM_API_KEY=ollama\nTIDES_KEY=sk-1234\nDATABASE_URL=postgresql://me:hunter%402@localhost/db"})
    hide = Catalogue(Settings.load()).hide_secrets
    assert hide("ollama, sk-1234, hunter@2") == "ollama, [REDACTED], [REDACTED]"
