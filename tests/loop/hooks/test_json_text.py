import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watchbill.loop.hooks import json_text

TEXT = st.text('a"\\/*,{]é \n', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(
    settings=st.dictionaries(TEXT, VALUES, max_size=3),
    added=VALUES,
    indent=st.sampled_from([None, 2, "\t"]),
    ending=st.sampled_from(["", " // }\n", " /* , */ ", ",", ", // ]\n"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_what_is_put_can_be_read_and_taken_out_to_the_byte(settings, added, indent, ending, newline):
    body = json.dumps(settings, indent=indent)[:-1]
    text = (body.rstrip() + (ending if settings else ending.lstrip(",")) + body[len(body.rstrip()) :] + "}\n").replace(
        "\n", newline
    )
    edited = json_text.put(text, ["hooks", "Stop", -1], added)
    assert json_text.value_of(edited) == settings | {"hooks": {"Stop": [added]}}
    assert json_text.remove(edited, lambda keys, value: keys == ("hooks", "Stop", 0)) == text


@given(st.text('{}[]",:/*1 \n', max_size=12))
def test_any_text_is_read_as_json_reads_it_or_refused_with_a_line(text):
    try:
        value = json_text.value_of(text)
    except json.JSONDecodeError as error:
        value = error
    with suppress(json.JSONDecodeError):
        assert json.loads(text) == value or "twice" in value.msg


@pytest.mark.parametrize(
    "text",
    ['{// note\n"ours": 1}', '{// note\n"ours": 1,}', '{// note\n"ours": 1, "a": 2}', '{"a": 2, // note\n"ours": 1}'],
)
def test_what_follows_a_removed_member_stays_out_of_the_comment_before_it(text):
    edited = json_text.remove(text, lambda keys, value: keys == ("ours",))
    assert json_text.value_of(edited) == ({"a": 2} if '"a"' in text else {})
    assert "// note\n" in edited


def test_a_key_that_is_given_twice_is_refused_with_its_line():
    with pytest.raises(json.JSONDecodeError, match='"hooks" is given twice: line 3'):
        json_text.put('{\n"hooks": {},\n"hooks": {}\n}', ["hooks", "Stop", -1], 1)
