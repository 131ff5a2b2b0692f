import json

import pytest

from watchbill.testing import Answer, call


@pytest.fixture
def grant(files):
    """Give the default bot these tools, and no others."""

    def grant(*tools, **keys):
        files(
            {"bots/default.yaml": json.dumps({"id": "default", "local_tools": tools, "tool_retrieval": False} | keys)}
        )

    return grant


@pytest.fixture
def together(talk, model):
    """Have the bot make several calls in one message, and give what it was told of each."""

    async def together(*answers):
        model.script += [Answer(calls=[answer.calls[0] for answer in answers]), "Done."]
        await talk.say("Go.")
        return [said.text for said in model.asked[-1].messages[-len(answers) :]]

    return together


@pytest.fixture
def held(talk, model):
    """Have the bot make a call, and give the event of this type with which the turn then waits."""

    async def held(kind, tool, /, **arguments):
        model.script += [call(tool, **arguments), "Done."]
        async for events in (await talk.send("Go.", client_runs_tools=True)).events():
            for event in events:
                if event["type"] == kind:
                    return event
        pytest.fail(f"the turn ended with no {kind}")

    return held


@pytest.fixture
def told(talk, model):
    """Wait for the turn's end, and give the last result that the model read."""

    async def told():
        await talk.turn.reply()
        return model.asked[-1].messages[-1].text

    return told
