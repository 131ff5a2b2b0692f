"""A shell command as a flat run of units and operators.

tree-sitter-bash binds a redirect to the whole list on its left, and nests what follows a heredoc's
opening inside that heredoc. Flattening its tree undoes both, so that `flow` can group by bash's own precedence.
"""

import re
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, field

from watchbill.grade.evidence.shell.trees import heredoc_of, tree_of

if TYPE_CHECKING:
    from tree_sitter import Node

LITERAL_DOLLAR = "\ue000"
"""Stands for a quoted `$`, which must outlast the expansion of variables."""

Shape = Literal["simple", "subshell", "group", "if", "loop", "function"]

_OPERATORS = {
    **dict.fromkeys(("&&", "||", "|", "&", ";", "!", "then"), None),
    "|&": "|",
    "elif": "else",
    "else": None,
}
_COMPOUNDS: dict[str, Shape] = {
    "subshell": "subshell",
    "compound_statement": "group",
    "if_statement": "if",
    "function_definition": "function",
    "for_statement": "loop",
    "c_style_for_statement": "loop",
    "while_statement": "loop",
    "case_statement": "loop",
}
_SEQUENCES = frozenset(("program", "do_group", "elif_clause", "else_clause", "case_item", "ERROR", *_COMPOUNDS))
_CHAINS = frozenset(("list", "pipeline", "negated_command", "redirected_statement"))
_SIMPLE = frozenset(("command", "declaration_command", "variable_assignment", "variable_assignments", "test_command"))
_SUBSTITUTIONS = frozenset(("command_substitution", "process_substitution"))


class Redirect(Struct, gc=False):
    descriptor: str
    operator: str
    target: str


class Unit(Struct):
    """A simple command, or a compound one with its `body`. Words have lost their quotes, and keep their `$`."""

    shape: Shape = "simple"
    words: list[str] = field(default_factory=list)
    """Of a function, its name; of a `for`, its variable and the values."""
    assignments: dict[str, str] = field(default_factory=dict)
    redirects: list[Redirect] = field(default_factory=list)
    stdin: str | None = None
    """A heredoc's or here-string's text."""
    body: list["Unit | str"] = field(default_factory=list)
    """For a simple command, what runs inside its `$(...)`."""


Token = Unit | str


def parse(command: str) -> list[Token]:
    """Bad syntax gives whatever could be made out."""
    tokens: list[Token] = []
    _flatten(tree_of(command), tokens)
    return tokens


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _flatten(node: "Node", tokens: list[Token]) -> None:
    kind = node.type
    if kind in _SIMPLE:
        tokens.append(_simple(node))
    elif kind in _OPERATORS:
        tokens.append(_OPERATORS[kind] or kind)
    elif kind in _CHAINS:
        for child in node.children:
            _flatten(child, tokens)
    elif kind in _COMPOUNDS:
        tokens.append(_compound(node))
    elif kind in _SEQUENCES:
        _sequence(node, tokens)
    elif kind.endswith("_redirect"):
        _redirect(node, tokens)


def _sequence(node: "Node", tokens: list[Token]) -> None:
    for child in node.children:
        if child.is_named and tokens and isinstance(tokens[-1], Unit):
            tokens.append(";")
        _flatten(child, tokens)


def _compound(node: "Node") -> Unit:
    unit = Unit(_COMPOUNDS[node.type])
    if unit.shape == "function":
        unit.words.append(_text(node.named_children[0]))
    if variable := node.child_by_field_name("variable"):
        unit.words += [_text(variable), *(_word(value, unit) for value in node.children_by_field_name("value"))]
    _sequence(node, unit.body)
    return unit


def _simple(node: "Node") -> Unit:
    if node.type == "test_command":
        return Unit(words=["test", *_text(node).replace('"', "").split()[1:-1]])
    unit = Unit()
    for child in [node] if node.type == "variable_assignment" else node.named_children:
        kind = child.type
        if kind == "variable_assignment":
            value = child.child_by_field_name("value")
            unit.assignments[_text(child.children[0])] = _word(value, unit) if value else ""
        elif kind == "subshell":
            return _compound(child)  # `time (...)`
        elif kind.endswith("_redirect"):
            _redirect(child, [unit])
        elif node.type == "command":
            unit.words.append(_word(child, unit))
    return unit


def _redirect(node: "Node", tokens: list[Token]) -> None:
    if not tokens or not isinstance(unit := tokens[-1], Unit):
        tokens.append(unit := Unit())
    if node.type == "herestring_redirect":
        unit.stdin = _word(node.children[-1], unit)
    elif node.type == "file_redirect":
        _file_redirect(node, unit, tokens)
    else:
        unit.stdin = heredoc_of(node)
        for child in node.children:
            _flatten(child, tokens)


def _file_redirect(node: "Node", unit: Unit, tokens: list[Token]) -> None:
    parts = node.children
    descriptor = _text(parts.pop(0)) if parts[0].type == "file_descriptor" else ""
    if len(parts) > 1:
        unit.redirects.append(Redirect(descriptor, parts[0].type, _word(parts[1], unit)))
    # The grammar takes the arguments after a redirect, and a pipe after `<<EOF 2>&1`, for more targets.
    for part in parts[2:]:
        if part.type == "ERROR":
            tokens += [_text(part), unit := Unit()]
        else:
            unit.words.append(_word(part, unit))


def _word(node: "Node", unit: Unit) -> str:
    kind, text = node.type, _text(node)
    if kind == "raw_string":
        return text[1:-1].replace("$", LITERAL_DOLLAR)
    if kind == "ansi_c_string":
        return text[2:-1].replace("\\n", "\n").replace("$", LITERAL_DOLLAR)
    if kind in ("concatenation", "command_name"):
        return "".join(_word(child, unit) for child in node.children)
    if kind in _SUBSTITUTIONS:
        _sequence(node, unit.body)
    elif kind == "string":
        for child in node.named_children:
            if child.type in _SUBSTITUTIONS:
                _sequence(child, unit.body)
        return _unescape(text[1:-1], r'\\(["\\$`])')
    return _unescape(text, r"\\(.)") if kind == "word" else text


def _unescape(text: str, escape: str) -> str:
    if "\\" not in text:
        return text
    return re.sub(escape, lambda found: found[1].replace("$", LITERAL_DOLLAR), text)
