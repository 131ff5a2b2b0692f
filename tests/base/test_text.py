import json

from hypothesis import given
from hypothesis import strategies as st

from watchbill.base.text import load_json, printable, shorten, storable

ANY_TEXT = st.text(st.characters(codec=None) | st.sampled_from("\0\x1b[]\ud83d\x07"))


@given(ANY_TEXT)
def test_storable_text_encodes_and_keeps_its_length(text):
    assert b"\0" not in storable(text).encode()
    assert len(storable(text)) == len(text)
    assert b"\0" not in load_json(json.dumps([text]))[0].encode()


@given(ANY_TEXT)
def test_printable_text_holds_nothing_that_a_terminal_obeys(text):
    assert not set(printable(text).encode()) & (set(range(32)) - {9, 10})


def test_colours_and_titles_go_and_words_stay():
    assert printable("\x1b[31mrød\x1b[0m\t\x1b]0;title\x07ok\r\n") == "rød\tok\n"


def test_shortening_keeps_both_ends_and_counts_the_rest():
    assert shorten("0123456789", 6) == "01\n[4 characters left out]\n6789"
    assert shorten("012345", 6) == "012345"
