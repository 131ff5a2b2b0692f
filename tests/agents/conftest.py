import json

import pytest

from watchbill.agents import Runtime, Settings, TurnRequest


class Talk:
    """One channel of an open runtime."""

    def __init__(self, runtime, client_id="test"):
        self.runtime = runtime
        self.client_id = client_id

    async def send(self, text, **fields):
        self.turn = await self.runtime.send(TurnRequest(text, **fields), client_id=self.client_id)
        return self.turn

    async def say(self, text, **fields):
        return (await (await self.send(text, **fields)).reply()).text

    async def events(self, kind):
        return [event async for batch in self.turn.events() for event in batch if event["type"] == kind]

    def transcript(self):
        return [json.loads(line) for line in self.turn.transcript.read_bytes().splitlines()]


@pytest.fixture
async def talk(database, model, config):
    async with Runtime.open(Settings.load()) as runtime:
        yield Talk(runtime)


@pytest.fixture
def workspace(home):
    folder = home / "watchbill" / "workspaces" / "default"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def use(talk, model):
    """Have the bot make one call, and give what the model was told of it, parsed if it is JSON."""
    from watchbill.testing import call

    async def use(tool, *, bot_id="default", cwd="", **arguments):
        model.script += [call(tool, **arguments), "Done."]
        await talk.say("Go.", bot_id=bot_id, cwd=str(cwd))
        result = model.asked[-1].messages[-1].text
        return json.loads(result) if result.startswith("{") else result

    return use


@pytest.fixture
def files(config, monkeypatch):
    """Write files into the config folder, or anywhere by an absolute path. The next turn sees them."""
    monkeypatch.setattr("watchbill.agents.catalogue.catalogue._RECHECK_SECONDS", -1)

    def write(texts):
        for name, text in texts.items():
            (config / name).parent.mkdir(parents=True, exist_ok=True)
            (config / name).write_text(text)

    return write


@pytest.fixture
async def api(talk):
    """An HTTP client of the open runtime's app, with its key, under /api/v1."""
    import httpx2

    from watchbill.agents import create_app

    transport = httpx2.ASGITransport(create_app(talk.runtime))
    headers = {"Authorization": f"Bearer {talk.runtime.settings.server_key()}"}
    async with httpx2.AsyncClient(transport=transport, base_url="http://localhost/api/v1", headers=headers) as client:
        yield client
