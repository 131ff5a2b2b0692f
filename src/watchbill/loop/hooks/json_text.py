"""Editing a JSON settings file in place. Comments, trailing commas and layout stay as the user left them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

_TOKEN = re.compile(r'(?:\s|//[^\n]*|/\*.*?\*/)*+("(?:[^"\\]|\\.)*+"|[\w.+-]+|.|\Z)', re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}

Keys = Sequence[str | int]


@dataclass
class _Node:
    value: Any
    start: int
    """For an object's member, where its key starts."""
    end: int
    children: "dict[str | int, _Node]" = field(default_factory=dict)
    comma: int | None = None
    """Where the comma after it is."""


def value_of(text: str) -> Any:
    """Raises `json.JSONDecodeError`, which has the line."""
    return _parse(text).value


def put(text: str, keys: Keys, value: object) -> str:
    """Add a member that is missing, with any objects above it. A last key of -1 appends to a list."""
    parent, rest = _parse(text), list(keys)
    while rest[0] in parent.children:
        parent = parent.children[rest.pop(0)]
    for inner in reversed(rest[1:]):
        value = [value] if inner == -1 else {inner: value}
    if not isinstance(parent.value, list if rest[0] == -1 else dict):
        raise json.JSONDecodeError(f"Expecting {'a list' if rest[0] == -1 else 'an object'}", text, parent.start)
    newline, outer = "\r\n" if "\r\n" in text else "\n", _indent_at(text, parent.start)
    step = found[1] if (found := re.search(r'(?m)^([ \t]+)"', text)) else "  "
    item = ("" if rest[0] == -1 else f"{json.dumps(rest[0])}: ") + json.dumps(value, indent=step, ensure_ascii=False)
    item = f"\n{item}".replace("\n", newline + outer + step)
    at = len(text[: parent.end - 1].rstrip())
    if not parent.children:
        return text[:at] + item + (newline + outer if text[at - 1 : at + 1] in ("{}", "[]") else "") + text[at:]
    last = max(parent.children.values(), key=lambda child: child.end)
    if last.comma is not None:
        return f"{text[:at]}{item},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{item}{text[at:]}"


def remove(text: str, chosen: Callable[[Keys, Any], bool]) -> str:
    """Take out each value that is chosen, given its keys, and each object or list that this leaves with nothing."""

    def goes(node: _Node, keys: Keys) -> bool:
        inner = [goes(child, (*keys, key)) for key, child in node.children.items()]
        return chosen(keys, node.value) or bool(inner and all(inner) and not _has_comment(text, node))

    def outermost(parent: _Node, keys: Keys) -> Iterator[tuple[_Node, _Node]]:
        for key, child in parent.children.items():
            yield from [(parent, child)] if goes(child, (*keys, key)) else outermost(child, (*keys, key))

    while found := next(outermost(_parse(text), ()), None):
        text = _without(text, *found)
    return text


def _without(text: str, parent: _Node, node: _Node) -> str:
    """One comma goes with it: the one after it, or else the one before."""
    before, after = text[: node.start].rstrip(), text[node.end :]
    commas = [child.comma for child in parent.children.values() if child.comma is not None]
    if node.comma is not None:
        after = text[node.end : node.comma] + text[node.comma + 1 :]
    elif commas:
        before = before[: max(commas)] + before[max(commas) + 1 :]
    elif not _has_comment(text, parent):
        after = after.lstrip()
    gap = next(token[0] for token in _TOKEN.finditer(text, 0, node.start) if not token[1])
    would_join_comment = "//" in gap.rstrip().rpartition("\n")[2] and after.partition("\n")[0].strip()
    return before + (gap[len(gap.rstrip()) :] if would_join_comment else "") + after


def _has_comment(text: str, node: _Node) -> bool:
    edges = sorted(edge for child in node.children.values() for edge in (child.start, child.end))
    return any(
        "/" in text[start:end] for start, end in zip([node.start, *edges[1::2]], [*edges[::2], node.end], strict=True)
    )


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _parse(text: str) -> _Node:
    root = _node(text, int(text.startswith("\ufeff")))
    _expect(text, root.end, "")
    return root


def _token(text: str, position: int) -> re.Match[str]:
    found = _TOKEN.match(text, position)
    assert found
    return found


def _expect(text: str, position: int, *allowed: str) -> re.Match[str]:
    if (token := _token(text, position))[1] not in allowed:
        wanted = " or ".join(repr(one) if one else "the end" for one in allowed)
        raise json.JSONDecodeError(f"Expecting {wanted}", text, token.start(1))
    return token


def _node(text: str, position: int) -> _Node:
    token = _token(text, position)
    if not (closer := _CLOSERS.get(token[1])):
        try:
            return _Node(json.loads(token[1]), *token.span(1))
        except ValueError:
            raise json.JSONDecodeError("Expecting a value", text, token.start(1)) from None
    children: dict[str | int, _Node] = {}
    position = token.end()
    while (last := _token(text, position))[1] != closer:
        key, child = _member(text, position) if closer == "}" else (len(children), _node(text, position))
        if children.setdefault(key, child) is not child:  # Which of the two a harness obeys is not for us to guess.
            raise json.JSONDecodeError(f"{json.dumps(key)} is given twice", text, child.start)
        last = _expect(text, child.end, ",", closer)
        if last[1] == closer:
            break
        child.comma, position = last.start(1), last.end()
    values = {key: child.value for key, child in children.items()}
    return _Node(values if closer == "}" else list(values.values()), token.start(1), last.end(), children)


def _member(text: str, position: int) -> tuple[str | int, _Node]:
    key = _node(text, position)
    if not isinstance(key.value, str):
        raise json.JSONDecodeError("Expecting a name in double quotes", text, key.start)
    node = _node(text, _expect(text, key.end, ":").end())
    node.start = key.start
    return key.value, node
