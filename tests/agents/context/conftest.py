import pytest

from watchbill.agents.channel_setup import configure


@pytest.fixture
def sent(talk, model):
    """Say something, and give the request that the model received."""

    async def sent(text="Hello", **fields):
        model.script.append("Noted.")
        await talk.say(text, **fields)
        return model.asked[-1]

    return sent


@pytest.fixture
def channel(talk):
    """Change the config of the channel that `talk` uses, and give the channel."""

    async def channel(**config):
        return await configure(talk.runtime, await talk.runtime.channels.open("default", client_id="test"), config)

    return channel
