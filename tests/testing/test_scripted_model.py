"""The official clients judge the scripted server's wire formats."""

import anthropic
import openai
import pytest

from watchbill.testing import Answer, ScriptedModel, call

HELLO = {"role": "user", "content": "Hello"}
ANSWER = Answer("Let me look.", call("depth", berth="C4").calls)


def test_the_official_clients_read_its_answers_streamed_or_whole():
    with ScriptedModel(otherwise=ANSWER) as model:
        completions = openai.OpenAI(base_url=f"{model.url}/v1", api_key="k").chat.completions
        with completions.stream(model="m", messages=[HELLO]) as stream:
            for completion in (stream.get_final_completion(), completions.create(model="m", messages=[HELLO])):
                message = completion.choices[0].message
                assert (message.content, message.tool_calls[0].function.arguments) == (ANSWER.text, '{"berth": "C4"}')
        messages, request = (
            anthropic.Anthropic(base_url=model.url, api_key="k").messages,
            {"model": "m", "max_tokens": 9},
        )
        with messages.stream(messages=[HELLO], **request) as stream:
            for message in (stream.get_final_message(), messages.create(messages=[HELLO], **request)):
                assert (message.content[0].text, message.content[1].input) == (ANSWER.text, {"berth": "C4"})
        responses = openai.OpenAI(base_url=f"{model.url}/v1", api_key="k").responses
        with responses.stream(model="m", input="Hello") as stream:
            for response in (stream.get_final_response(), responses.create(model="m", input=[HELLO])):
                assert (response.output_text, response.output[1].arguments) == (ANSWER.text, '{"berth": "C4"}')


def ask_openai(url, messages):
    openai.OpenAI(base_url=f"{url}/v1", api_key="k").chat.completions.create(model="m", messages=messages)


def ask_responses(url, messages):
    openai.OpenAI(base_url=f"{url}/v1", api_key="k").responses.create(model="m", input=messages)


def ask_anthropic(url, messages):
    anthropic.Anthropic(base_url=url, api_key="k").messages.create(model="m", max_tokens=9, messages=messages)


@pytest.mark.parametrize(
    ("ask", "a_call", "its_result"),
    [
        (
            ask_openai,
            {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "c", "content": "r"},
        ),
        (
            ask_responses,
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "r"},
        ),
        (
            ask_anthropic,
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "r"}]},
        ),
    ],
)
def test_it_refuses_what_real_services_refuse(ask, a_call, its_result):
    with ScriptedModel(["Fine."], window=200) as model:
        for messages, cause in [
            ([HELLO, its_result], "answers no call"),
            ([HELLO, a_call, HELLO], "have no result"),
            ([HELLO, a_call, its_result, its_result], "answers no call"),
            ([HELLO | {"content": "long " * 200}], r"\d+ tokens"),
        ]:
            with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match=cause):
                ask(model.url, messages)
        ask(model.url, [HELLO, a_call, its_result])
        assert (len(model.asked), model.script) == (1, [])
