"""Editing a JSON settings file in place. Comments, trailing commas and layout stay as the user left them."""

import json
import re
from collections.abc import Callable, Sequence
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
        return text[:at] + item + ("" if "\n" in text[at : parent.end] else newline + outer) + text[at:]
    last = max(parent.children.values(), key=lambda child: child.end)
    if last.comma is not None:
        return f"{text[:at]}{item},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{item}{text[at:]}"


def remove(text: str, chosen: Callable[[Keys, Any], bool]) -> str:
    """Take out each value that is chosen, given its keys, and each object or list that this leaves empty."""
    while found := _find(_parse(text), (), chosen):
        parent, node = found
        start = len(text[: node.start].rstrip())
        if node.comma is None:
            before = [child.comma for child in parent.children.values() if child.comma is not None][-1:]
            rest = text[node.end :]
            text = text[:start] + (rest if before or "/" in text[parent.start : parent.end] else rest.lstrip())
            for comma in before:
                text = text[:comma] + text[comma + 1 :]
        else:
            text = text[:start] + text[node.end : node.comma] + text[node.comma + 1 :]
    return text


def _find(parent: _Node, keys: Keys, chosen: Callable[[Keys, Any], bool]) -> tuple[_Node, _Node] | None:
    """The outermost node that goes, and its parent."""
    for key, child in parent.children.items():
        if _goes(child, (*keys, key), chosen):
            return parent, child
        if found := _find(child, (*keys, key), chosen):
            return found
    return None


def _goes(node: _Node, keys: Keys, chosen: Callable[[Keys, Any], bool]) -> bool:
    inner = [_goes(child, (*keys, key), chosen) for key, child in node.children.items()]
    return chosen(keys, node.value) or bool(inner and all(inner))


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
        children[key] = child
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
