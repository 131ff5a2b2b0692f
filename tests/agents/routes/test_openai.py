"""The official client, against bots as models."""

import asyncio
import base64

import openai
import pytest

from watchbill.agents import create_app
from watchbill.base.background import in_background
from watchbill.base.http_server import listen, serve, url_of
from watchbill.testing import Answer, call

pytestmark = pytest.mark.anyio


@pytest.fixture
async def client(talk):
    with listen("127.0.0.1", 0) as listener:
        key = talk.runtime.settings.server_key()
        async with (
            in_background(serve(create_app(talk.runtime), listener)),
            openai.AsyncOpenAI(base_url=f"{url_of(listener)}/v1", api_key=key) as client,
        ):
            yield client


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


async def streamed(client, messages):
    usage = {"include_usage": True}
    async with client.chat.completions.stream(model="default", messages=messages, stream_options=usage) as stream:
        return await stream.get_final_completion()


async def test_a_resent_history_goes_on_in_its_channel_and_an_edited_one_in_another(client, talk, model):
    assert "default" in [listed.id async for listed in client.models.list()]
    look = Answer("Looking.", call("file", operation="list", path=".").calls)
    model.script += [look, "Nothing.", "Quite sure.", "Redone.", "Yes."]
    history = [{"role": "system", "content": "Be terse."}, user("What is there?")]

    first = await streamed(client, history)
    assert (first.choices[0].message.content, first.choices[0].finish_reason) == ("Looking.\n\nNothing.", "stop")
    assert first.usage.prompt_tokens == model.asked[0].tokens + model.asked[1].tokens
    history += [assistant(first.choices[0].message.content), user("Sure?")]
    second = await client.chat.completions.create(model="default", messages=history, temperature=0.5)
    assert second.choices[0].message.content == "Quite sure."
    assert [said.role for said in model.asked[2].messages] == ["user", "assistant", "tool", "assistant", "user"]
    assert ("Be terse." in model.asked[2].system, model.asked[2].body["temperature"]) == (True, 0.5)
    assert len(await talk.runtime.channels.recent()) == 1

    await streamed(client, history)
    assert [said.text[-14:] for said in model.asked[3].messages[:2]] == ["What is there?", "ing.\n\nNothing."]
    await streamed(client, [*history, assistant("Redone.\n"), user("Really?")])
    assert (len(model.asked[4].messages), len(await talk.runtime.channels.recent())) == (5, 2)


async def test_a_history_from_elsewhere_is_taken_with_its_images(client, model):
    image = {"type": "image_url", "image_url": {"url": f"data:image/gif;base64,{base64.b64encode(b'GIF89a').decode()}"}}
    history = [assistant("Hello!"), user([{"type": "text", "text": "See"}, image]), assistant("A dot."), user("Size?")]
    model.script.append(Answer("Sm", out_of_tokens=True))
    answer = await client.chat.completions.create(model="default", messages=history)
    assert answer.choices[0].finish_reason == "length"
    assert [said.media for said in model.asked[0].messages] == [[], [], ["image"], [], []]


async def test_errors_come_in_openais_shape_and_are_not_sent_again(client, model):
    create = client.chat.completions.create
    with pytest.raises(openai.NotFoundError, match="Did you mean 'default'"):
        await create(model="defualt", messages=[user("Hi")])
    with pytest.raises(openai.AuthenticationError, match="key is wrong"):
        await client.with_options(api_key="wrong").models.list()
    remote = [{"type": "image_url", "image_url": {"url": "https://pictures.example/a.png"}}]
    for messages, cause in [([], "messages"), ([assistant("Hi")], "last message"), ([user(remote)], "none is fetched")]:
        with pytest.raises(openai.BadRequestError, match=cause):
            await create(model="default", messages=messages)

    model.script += [Answer("No", status=400), Answer("A moment.", call("file", operation="list", path=".").calls)]
    with pytest.raises(openai.InternalServerError, match="answered 400: No"):
        await streamed(client, [user("Hi")])
    assert len(model.asked) == 1
    with pytest.raises(openai.APIError, match="script has ended"):
        await streamed(client, [user("Hi")])


async def test_a_stream_that_is_cut_and_tried_again_reads_as_one(client, model):
    text = "The tide is high at noon, and low at six in the evening."
    model.script += [Answer(text, broken=True), Answer("Busy", status=429, retry_after=0.01), text]
    assert (await streamed(client, [user("When?")])).choices[0].message.content == text


@pytest.mark.parametrize("stream", [True, False])
async def test_hanging_up_stops_the_turn_and_the_conversation_goes_on(client, talk, model, stream):
    model.script += [Answer("word " * 20, stalls=True), "Here."]
    asking = asyncio.create_task(client.chat.completions.create(model="default", messages=[user("Go")], stream=stream))
    while not model.asked:
        await asyncio.sleep(0.01)
    [hold] = talk.runtime.keeper.holds.values()
    if stream:
        await (await asking).close()
    asking.cancel()
    assert [event["type"] async for events in hold.turn.events() for event in events][-1] == "cancelled"
    answer = await streamed(client, [user("Go"), assistant("word word"), user("Still there?")])
    assert answer.choices[0].message.content == "Here."


async def test_a_body_that_is_no_text_is_refused_in_openais_shape(http):
    refused = await http.post(
        "/v1/chat/completions", content=b"\x03y\xce", headers={"Content-Type": "application/json"}
    )
    assert (refused.status_code, refused.json()["error"]["type"]) == (400, "invalid_request_error")
