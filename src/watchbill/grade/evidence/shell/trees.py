"""tree-sitter's tree of a command, parsed without the text of its heredocs and long strings.

The parser takes quadratic time over bad syntax, so it is given only so much; and a long command is mostly such text.
It also ends a heredoc at any line that starts with the delimiter. Its nodes still span the gaps that it steps over.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_COMMAND = 1_000_000
MAX_PARSED = 24_000
"""Bytes, like `MAX_COMMAND`."""

_LONG_STRING = 200
_TEXT_NODES = ("heredoc_redirect", "heredoc_body", "raw_string", "ansi_c_string", "string", "string_content")
_TEXTS = rb"""(?msx)
    \\. | (?<!\S)\#[^\n]*+ | <<< | '(?P<raw>[^']*+)' | "(?!\$\(cat\ <<)(?P<string>(?:[^"\\]++|\\.)*+)"
    | <<(?P<tabs>-)?\ *+['"\\]?(?P<end>(?<=['"])[^'"\n]++|[^\s'"<>|;&()]++)['"]?
      (?:[^\n\\'";\#]++|\\.|'[^'\n]*+'|"[^"\n]*+")*+(?P<later>;(?!;))?(?:[^\n\\]++|\\.)*+\n?
      (?P<heredoc>.*?)(?:^(?(tabs)\t*+)(?P=end)\r?$(?:\s*+\)")?|\Z)
"""


class UnreadableError(Exception):
    """A command is too long or too intricate to tell what it does."""


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def tree_of(command: str) -> "Node":
    source = command.encode(errors="replace")
    if len(source) > MAX_COMMAND:
        raise UnreadableError
    root = _without_texts(source)
    if root.has_error and (moved := re.sub(_TEXTS, _with_later_steps_moved, source)) != source:
        return _without_texts(moved)
    return root


def _without_texts(source: bytes) -> "Node":
    """A pattern guesses where the texts are, and the parser has to agree: no step may hide in a gap."""
    gaps = list(_texts(source)) if b"<<" in source or len(source) > MAX_PARSED else []
    root = _parsed(source, gaps)
    agreed = all((root.descendant_for_byte_range(*gap) or root).type in _TEXT_NODES for gap in gaps)
    return root if agreed else _parsed(source, [])


def heredoc_of(redirect: "Node") -> str:
    found = re.search(_TEXTS, redirect.text or b"")
    return ((found and found["heredoc"]) or b"").decode(errors="replace")


def _with_later_steps_moved(found: re.Match[bytes]) -> bytes:
    """The grammar has no `cat <<EOF; more`, so `more` goes below the heredoc, where it means the same."""
    if not found["later"]:
        return found[0]
    source, semicolon, text = found.string, found.start("later"), found.start("heredoc")
    more = source[semicolon + 1 : text].rstrip()
    return b"\n".join([source[found.start() : semicolon], source[text : found.end()], more])


def _texts(source: bytes) -> Iterator[tuple[int, int]]:
    for found in re.finditer(_TEXTS, source):
        if found["heredoc"]:
            yield found.span("heredoc")
        elif len(found[0]) > _LONG_STRING and (found["raw"] or (found["string"] and b"$(" not in found[0])):
            yield found.start() + 1, found.end() - 1


def _parsed(source: bytes, gaps: list[tuple[int, int]]) -> "Node":
    from tree_sitter import Parser, Range

    if len(source) - sum(end - start for start, end in gaps) > MAX_PARSED:
        raise UnreadableError
    edges = [0, *(edge for gap in gaps for edge in gap), len(source)]
    ranges = [Range((0, 0), (0, 0), start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return Parser(_bash(), included_ranges=ranges).parse(source).root_node
