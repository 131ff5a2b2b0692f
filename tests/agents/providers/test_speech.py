from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from watchbill.agents.providers.speech import Speech
from watchbill.agents.providers.written_calls import written_calls

SECRETS = ["sk-abc-sk-abcdef", "sk-abc-s"]
WORDS = ["<think>", "</think>", "[silent]", "[/silent]", "`", "```", "\n", " ", "<", "[s", "a", "sk-", *SECRETS]


def spoken(pieces):
    events = {"text_delta": "", "thinking": "", "thinking_content": ""}

    def emit(type, delta="", text=""):
        events[type] += delta + text

    speech = Speech(emit, SECRETS)
    for piece in pieces:
        speech.say(piece)
    speech.close()
    assert (events["text_delta"].strip(), events["thinking"].strip()) == (speech.text, events["thinking_content"])
    return speech.text, events["thinking_content"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=12).map("".join), st.sets(st.integers(0, 80)))
def test_it_does_not_matter_where_the_stream_is_cut(text, cuts):
    whole = spoken([text])
    assert spoken([text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]) == spoken(text) == whole
    assert not any(secret in part for secret in SECRETS for part in whole)


@pytest.mark.parametrize(
    ("text", "answer", "thinking"),
    [
        ("<think>Why?</think>\n\nSo.", "So.", "Why?"),
        ("<think>Cut off in mid", "", "Cut off in mid"),
        ("A [silent]quiet [/silent]word", "A word", ""),
        ("Type [silent] to hush it", "Type [silent] to hush it", ""),
        ("Use `<think>` and `</think>`.", "Use `<think>` and `</think>`.", ""),
        ("```\n<think>x</think>\n```", "```\n<think>x</think>\n```", ""),
        ("[transcript]kept[/transcript]", "[transcript]kept[/transcript]", ""),
        ("sk-abc[silent][/silent]-s", "[REDACTED]", ""),
    ],
)
def test_spans(text, answer, thinking):
    assert spoken(text) == (answer, thinking)


@pytest.mark.parametrize(
    ("text", "rest", "arguments"),
    [
        ('{"name": "f", "arguments": {"a": "é"}}', "", ['{"a": "é"}']),
        ('So <tool_call>\n{"arguments": "{}", "name": "f"}\n</tool_call>', "So", ["{}"]),
        ('{"name": "f", "parameters": {}} {"name": "f", "arguments": {}}', "", ["{}", "{}"]),
        ('{"name": "other", "arguments": {}}', None, []),
        ('{"name": "f", "description": "A schema.", "parameters": {}}', None, []),
        ('Call `{"name": "f", "arguments": {}}` to', None, []),
        ('{"name": "f", "arguments": {', None, []),
    ],
)
def test_written_calls(text, rest, arguments):
    left, calls = written_calls(text, {"f"})
    assert (left, [call.arguments for call in calls]) == (text if rest is None else rest, arguments)
