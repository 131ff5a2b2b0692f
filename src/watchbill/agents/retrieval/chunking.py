"""Cutting text into passages: Markdown by heading, code by definition, the rest into overlapping windows."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

SIZE = 1500
OVERLAP = 200
LONGEST_PARAGRAPH = 4 * SIZE
"""A paragraph stays whole up to this length, which every embedding provider accepts."""
_LONGEST_HEADING = 200

_FRONT_MATTER = re.compile(r"---[ \t]*\n.*?\n---[ \t]*$", re.S | re.M)
_PARAGRAPH_BREAK = re.compile(r"\n[ \t]*\n")
_CODE_BREAKS = (re.compile(r"\n[ \t]*\n(?=[^\s})\]])"), re.compile(r"\n[ \t]*\n(?=(?: {2,4}|\t)\S)"))
"""Between top-level definitions, then between the members of one. Layout shows these in any language."""
_DEFINITION = re.compile(
    r"^[ \t]{0,4}(?:\w+ ){0,3}(?:def|class|function|func|fn|struct|enum|trait|interface) (\w+)", re.M
)


class Chunk(NamedTuple):
    heading: str
    text: str


Cutter = Callable[[str], Iterator[Chunk]]


def cut_markdown(text: str) -> Iterator[Chunk]:
    for heading, section in _sections(text):
        paragraphs = [
            piece
            for paragraph in _PARAGRAPH_BREAK.split(section)
            for piece in (_windows(paragraph) if len(paragraph) > LONGEST_PARAGRAPH else [paragraph])
        ]
        yield from (Chunk(heading, piece) for piece in _packed(paragraphs))


def cut_code(text: str) -> Iterator[Chunk]:
    for piece in _code_pieces(text, _CODE_BREAKS):
        yield Chunk(", ".join(_DEFINITION.findall(piece))[:_LONGEST_HEADING], piece)


def cut_plain(text: str) -> Iterator[Chunk]:
    return (Chunk("", piece) for piece in _windows(text))


_SUFFIXES: dict[Cutter, str] = {
    cut_markdown: ".md .markdown .mdx",
    cut_code: ".py .js .jsx .mjs .ts .tsx .go .rs .java .kt .c .h .cc .cpp .hpp .cs .rb .php .swift .sh .sql .lua",
}
_CUTTERS = {suffix: cutter for cutter, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def cutter_for(path: str) -> Cutter:
    return _CUTTERS.get(PurePosixPath(path).suffix.lower(), cut_plain)


def _sections(text: str) -> Iterator[tuple[str, str]]:
    """Each heading's path, and the text from it to the next. A bare heading joins its first subsection."""
    lines = text.split("\n")
    front_matter = _FRONT_MATTER.match(text)  # Its last line would make a heading of it.
    tokens = _parser().parse("\n" * front_matter[0].count("\n") + text[front_matter.end() :] if front_matter else text)
    path: dict[str, str] = {}
    start = body = 0
    for index, token in enumerate(tokens):
        if token.type != "heading_open" or token.level or not token.map:
            continue
        if "".join(lines[body : token.map[0]]).strip() or any(tag >= token.tag for tag in path):
            yield " > ".join(path.values()), "\n".join(lines[start : token.map[0]])
            start = token.map[0]
        path = {tag: name for tag, name in path.items() if tag < token.tag}
        path[token.tag] = tokens[index + 1].content[:_LONGEST_HEADING]
        body = token.map[1]
    yield " > ".join(path.values()), "\n".join(lines[start:])


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt().disable("inline")


def _code_pieces(text: str, breaks: tuple[re.Pattern[str], ...]) -> Iterator[str]:
    if len(text) <= SIZE or not breaks:
        return _windows(text)
    return _packed(piece for block in breaks[0].split(text) for piece in _code_pieces(block, breaks[1:]))


def _packed(blocks: Iterable[str]) -> Iterator[str]:
    """Join neighbours for as long as they fit."""
    piece = ""
    for block in (block.strip("\n") for block in blocks if block.strip()):
        if piece and len(piece) + 2 + len(block) > SIZE:
            yield piece
            piece = ""
        piece = f"{piece}\n\n{block}" if piece else block
    if piece:
        yield piece


def _windows(text: str) -> Iterator[str]:
    windows = (text[start : start + SIZE] for start in range(0, max(1, len(text) - OVERLAP), SIZE - OVERLAP))
    return (window.strip("\n") for window in windows if window.strip())
