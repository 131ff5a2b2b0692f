"""The official client, the real fleet and a real model."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import openai
import pytest

from tests.fleet.hub import llama_repo
from tests.fleet.processes import EMBEDDER, SMALL, eventually, has_ended, serving

CAPITAL = "What is the capital of France?"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {
    "type": "function",
    "function": {"name": "get_weather", "description": "Get the weather", "parameters": CITY},
}
AWKWARD = {
    "type": "function",
    "function": {
        "name": "sort",
        "parameters": {
            "type": "object",
            "properties": {"items": {"type": "array"}, "by": {"anyOf": [{"type": "string"}, {"type": "null"}]}},
        },
    },
}
ENDLESS = {"max_tokens": 1900, "extra_body": {"ignore_eos": True}}


@pytest.fixture(scope="module")
def fleet(small_model):
    with serving(FLEET_THREADS=1, FLEET_CONTEXT=2048) as running:
        yield running


def request(text, *later, **options):
    messages = [{"role": "user", "content": text}, *later]
    return {"model": SMALL, "messages": messages, "temperature": 0, "max_tokens": 12} | options


def ask(fleet, *messages, **options):
    return fleet.client().chat.completions.create(**request(*messages, **options))


def test_many_first_requests_load_the_model_once(fleet):
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda name: ask(fleet, CAPITAL, model=name), [SMALL, SMALL.lower(), "smollm2-135m"]))
    assert all("Paris" in answer.choices[0].message.content for answer in answers)
    assert {answer.model for answer in answers} == {SMALL}
    assert len(fleet.engines()) == 1
    card = fleet.client().models.retrieve(SMALL)
    assert (card.loaded, card.max_model_len) == (True, 2048)


def test_a_stream_has_usage_only_when_asked(fleet):
    *chunks, last = ask(fleet, CAPITAL, stream=True, stream_options={"include_usage": True})
    assert "Paris" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert last.usage.total_tokens == last.usage.prompt_tokens + last.usage.completion_tokens > 20
    assert all(chunk.choices and not chunk.usage for chunk in ask(fleet, CAPITAL, stream=True))


def test_a_streamed_tool_call_is_parsed_and_its_result_is_read(fleet):
    question = "Use the tool to get the weather in Oslo."
    with fleet.client().chat.completions.stream(**request(question, tools=[WEATHER], max_tokens=60)) as stream:
        message = stream.get_final_completion().choices[0].message
    (call,) = message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "Oslo"})

    result = {"role": "tool", "tool_call_id": call.id, "content": "It is 17 degrees in Oslo."}
    follow_up = {"role": "user", "content": "How many degrees is it?"}
    answer = ask(fleet, question, message, result, follow_up, tools=[WEATHER], tool_choice="none", max_tokens=30)
    assert "17" in answer.choices[0].message.content


@pytest.mark.parametrize(
    ("tools", "choice"),
    [
        ([WEATHER], "required"),
        ([AWKWARD, WEATHER], {"type": "function", "function": {"name": "get_weather"}}),
        ([AWKWARD, WEATHER], {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [WEATHER]}}),
    ],
)
def test_tool_choice_binds(fleet, tools, choice):
    answer = ask(fleet, "Tell me about Paris.", tools=tools, tool_choice=choice, max_tokens=60).choices[0]
    assert (answer.finish_reason, answer.message.tool_calls[0].function.name) == ("tool_calls", "get_weather")


def test_a_tool_that_is_not_offered_cannot_be_chosen(fleet):
    with pytest.raises(openai.BadRequestError, match="tool_choice"):
        ask(fleet, CAPITAL, tools=[WEATHER], tool_choice={"type": "function", "function": {"name": "other"}})


def test_a_greeting_gets_prose_when_tools_are_offered(fleet):
    message = ask(fleet, "hello", tools=[WEATHER, AWKWARD]).choices[0].message
    assert message.content
    assert not message.tool_calls


@pytest.mark.parametrize(("words", "stream"), [(3000, False), (3000, True), (1_000_000, False)])
def test_a_prompt_that_is_too_long_is_refused_not_cut(fleet, words, stream):
    with pytest.raises(openai.BadRequestError, match="2048") as refusal:
        ask(fleet, "word " * words, stream=stream)
    assert refusal.value.code == "context_length_exceeded"


BROKEN_CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{cut"}}


@pytest.mark.parametrize(
    "fault",
    [
        {"messages": [{"role": "wizard", "content": "Hi"}]},
        {"messages": [{"role": "user", "content": [{"type": "text"}]}]},
        {"messages": [{"role": "assistant", "tool_calls": [BROKEN_CALL]}, {"role": "user", "content": "Hi"}]},
        {"tools": [{"type": "function"}]},
        {"functions": [WEATHER["function"]]},
        {"tool_choice": "required"},
        {"temperature": -1},
        {"max_tokens": 0},
        {"stop": 5},
    ],
)
def test_a_malformed_request_is_the_clients_fault(fleet, fault):
    assert fleet.post("/v1/chat/completions", **request(CAPITAL) | fault).status_code == 400


def test_an_image_is_a_bad_request(fleet):
    with pytest.raises(openai.BadRequestError, match="reads only text"):
        ask(fleet, [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}])


def test_structured_output_follows_its_schema(fleet):
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris", "Oslo"]}}, "required": ["city"]}
    wanted = {"type": "json_schema", "json_schema": {"name": "place", "schema": schema}}
    answer = ask(fleet, CAPITAL, response_format=wanted, max_tokens=30)
    assert json.loads(answer.choices[0].message.content)["city"] in ("Paris", "Oslo")


def test_a_long_answer_does_not_hold_up_another(fleet):
    with ask(fleet, "Tell a story.", stream=True, **ENDLESS) as stream:
        next(stream)
        assert "Paris" in ask(fleet, CAPITAL).choices[0].message.content
        assert fleet.get("/v1/picture")["nodes"][0]["state"] == "busy"
    eventually(lambda: fleet.get("/v1/picture")["nodes"][0]["state"] == "ready")


def test_embeddings_put_like_texts_together(fleet):
    embed = partial(fleet.client().embeddings.create, model=EMBEDDER)
    answer = embed(input=["a small cat", "a kitten", "quarterly taxes"])
    cat, kitten, taxes = (np.array(one.embedding) for one in answer.data)
    assert cat @ kitten > 0.5 > cat @ taxes
    assert answer.usage.prompt_tokens > 6
    assert embed(input="a small cat", encoding_format="float").data[0].embedding == pytest.approx(cat)
    with pytest.raises(openai.BadRequestError, match="context size"):
        embed(input="word " * 500)
    with pytest.raises(openai.BadRequestError, match="is for text"):
        embed(input="a", model=SMALL)


def test_a_crash_breaks_the_stream_with_an_error_and_the_next_request_is_answered(fleet):
    stream = ask(fleet, "Tell a story.", stream=True, **ENDLESS)
    next(stream)
    fleet.engines()[0].kill()
    with pytest.raises(openai.APIError, match="broke off"):
        list(stream)
    assert "Paris" in ask(fleet, CAPITAL).choices[0].message.content


def test_a_request_just_after_a_crash_is_answered(fleet):
    ask(fleet, CAPITAL)
    fleet.engines()[0].kill()
    assert "Paris" in ask(fleet, CAPITAL).choices[0].message.content


def test_an_engine_that_hangs_is_replaced(small_model):
    with serving(FLEET_THREADS=1, FLEET_CONTEXT=2048, FLEET_SILENCE_SECONDS=3) as own:
        stream = ask(own, "Tell a story.", stream=True, **ENDLESS)
        own.engines()[0].suspend()
        assert "Paris" in ask(own, CAPITAL).choices[0].message.content
        with pytest.raises(openai.APIError, match="broke off"):
            list(stream)


def test_an_engine_does_not_outlive_a_killed_fleet(small_model):
    with serving(FLEET_THREADS=1) as own:
        stream = ask(own, "Tell a story.", stream=True, **ENDLESS)
        (engine,) = own.engines()
        own.process.kill()
        eventually(lambda: has_ended(engine))
        stream.close()


def test_a_model_that_cannot_load_names_its_log(watchbill, hub):
    hub.repos["acme/hollow"] = llama_repo()
    watchbill("fleet", "pull", "acme/hollow")
    with serving(FLEET_THREADS=1) as own, pytest.raises(openai.InternalServerError, match="could not load") as failure:
        ask(own, CAPITAL, model="acme/hollow")
    (log,) = (word for word in failure.value.body["message"].split() if word.endswith(".log"))
    assert os.path.getsize(log)
