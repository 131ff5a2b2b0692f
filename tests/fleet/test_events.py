import json

from hypothesis import given
from hypothesis import strategies as st

from watchbill.fleet.gateway.events import Events

STREAM = (
    b'data: {"choices": [{"delta": {"content": "\\"finish_reason\\": \\"data: [DONE]"}, "finish_reason": null}]}\n\n'
    b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\r\n\r\n'
    b'data: {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 2}}\n\ndata: [DONE]\n\n'
)


def passed_on(events, *chunks):
    lines = b"".join(map(events.feed, chunks)).splitlines()
    return [json.loads(line.removeprefix(b"data: ")) for line in lines if line]


@given(st.integers(0, len(STREAM)), st.integers(1, 40), st.booleans())
def test_a_stream_is_complete_only_once_it_has_finished_however_it_is_cut(cut, size, wants_usage):
    events = Events(wants_usage=wants_usage)
    seen = passed_on(events, *(STREAM[:cut][start : start + size] for start in range(0, cut, size)))
    assert events.complete == (len(seen) >= 2)
    assert (events.report.usage is not None) == (b"2}}\n" in STREAM[:cut])
    assert (len(seen) == 3) == (wants_usage and events.report.usage is not None)


def test_a_stream_of_two_choices_is_complete_only_when_both_have_finished():
    events = Events(wants_usage=False, choices=2)
    for index in (1, 0):
        assert not events.complete
        events.feed(b'data: {"choices": [{"index": %d, "finish_reason": "stop"}]}\n\n' % index)
    assert events.complete


def test_nothing_passes_after_an_error():
    events = Events(wants_usage=True)
    assert passed_on(events, b'data: {"error":{"code":500,"message":"No memory."}}\n\n', STREAM) == []
    assert (events.error.cause, events.error.code, events.complete) == ("No memory.", None, False)


def test_tool_calls_that_share_an_index_are_told_apart():
    choices = [
        {"delta": {"tool_calls": [{"index": 0, "id": "a"}]}},
        {"delta": {"tool_calls": [{"index": 0, "id": "b"}]}},
        {"delta": {"tool_calls": [{"function": {"arguments": "{}"}}]}},
        {"delta": {}, "finish_reason": "stop"},
    ]
    lines = (b"data: %s\n\n" % json.dumps({"choices": [choice]}).encode() for choice in choices)
    *calls, last = (event["choices"][0] for event in passed_on(Events(wants_usage=False), *lines))
    assert [choice["delta"]["tool_calls"][0]["index"] for choice in calls] == [0, 1, 1]
    assert last["finish_reason"] == "tool_calls"
