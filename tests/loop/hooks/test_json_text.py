import json
from contextlib import suppress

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
        assert json.loads(text) == value
