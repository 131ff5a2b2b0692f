import pytest
from hypothesis import given
from hypothesis import strategies as st

from watchbill.agents.retrieval.chunking import LONGEST_PARAGRAPH, SIZE, cut_code, cut_markdown, cut_plain

GUIDE = """\
---
name: Mooring
---
# Mooring

## Lines
Use four.

```sh
# not a heading
```

### Springs
They stop surge.

## Fenders

Setext too
----------
Hang them low.
"""


def test_markdown_is_cut_at_headings_and_each_piece_knows_its_path():
    chunks = list(cut_markdown(GUIDE))
    assert [chunk.heading for chunk in chunks] == [
        "",
        "Mooring > Lines",
        "Mooring > Lines > Springs",
        "Mooring > Fenders",
        "Mooring > Setext too",
    ]
    assert chunks[1].text == "# Mooring\n\n## Lines\nUse four.\n\n```sh\n# not a heading\n```"


def test_a_long_section_is_packed_by_paragraph_and_a_long_paragraph_stays_whole():
    paragraphs = ["a" * 700, "b" * 700, "c" * 700, "d" * 2000, "e"]
    texts = [chunk.text for chunk in cut_markdown("\n\n".join(paragraphs))]
    assert texts == ["\n\n".join(paragraphs[:2]), *paragraphs[2:]]


def test_code_is_cut_between_definitions_and_a_large_class_between_its_methods():
    body = "        x = 1\n\n" * 60
    code = f"@cached\ndef first():\n{body}\nclass Big:\n    def one(self):\n{body}\n    def two(self):\n{body}"
    chunks = list(cut_code(code))
    assert [chunk.heading for chunk in chunks] == ["first", "Big, one", "two"]
    assert chunks[0].text.startswith("@cached\ndef first")


def test_other_text_is_cut_into_windows_that_overlap():
    text = "".join(f"{number:04}," for number in range(600))
    assert [chunk.text for chunk in cut_plain(text)] == [text[:1500], text[1300:2800], text[2600:]]


LINES = ["", "", "# A", "## B", "---", "```", "> # q", "def f():", "    pass", "}", "word " * 200, "x" * 7000]


@pytest.mark.parametrize(("cut", "most"), [(cut_markdown, LONGEST_PARAGRAPH), (cut_code, SIZE), (cut_plain, SIZE)])
@given(st.lists(st.sampled_from(LINES) | st.text("ab #\t\u2028\f", max_size=8), max_size=30))
def test_no_text_is_lost_and_no_piece_is_blank_or_too_long(cut, most, lines):
    text = "\n".join(lines)
    pieces = [chunk.text for chunk in cut(text)]
    assert all(piece.strip() and len(piece) <= most for piece in pieces)
    kept = iter("".join(pieces))
    assert all(character in kept for character in text if not character.isspace())
