"""`{{name}}` and `{{steps.ID.FIELD}}`. They are looked up in one pass, so what is put in is never read again."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

Values = Mapping[str, object]
"""By the names that templates use. One that is unknown or null leaves its template as it was written."""

_FIELD = re.compile(r"\{\{([^{}]+)\}\}")
_FIELD_OR_QUOTE = re.compile(rf"{_FIELD.pattern}|\\[\\'\"]|['\"]")
_REFERENCE = {"": '"${{{}}}"', '"': "${{{}}}", "'": "'\"${{{}}}\"'"}
"""How a variable is written, by the quote that is open."""


def names_in(text: str) -> list[str]:
    return [name.strip() for name in _FIELD.findall(text)]


def render(text: str, values: Values) -> str:
    return _FIELD.sub(lambda field: field[0] if (value := values.get(field[1].strip())) is None else str(value), text)


def render_json(data: Any, values: Values) -> Any:
    """Text that is one template and nothing else becomes its value, so a number stays a number."""
    if isinstance(data, dict):
        return {key: render_json(item, values) for key, item in data.items()}
    if isinstance(data, list):
        return [render_json(item, values) for item in data]
    if not isinstance(data, str):
        return data
    value = values.get(field[1].strip()) if (field := _FIELD.fullmatch(data)) else None
    return value if isinstance(value, int | float) else render(data, values)


def render_shell(command: str, values: Values) -> str:
    """Values go in as variables, which a shell expands but does not parse, even if the quotes are misjudged here."""
    assignments: list[str] = []
    quote = ""

    def replace(match: re.Match[str]) -> str:
        nonlocal quote
        mark = match[0][-1] if quote == "'" else match[0]  # A backslash escapes nothing within single quotes.
        if mark in ("'", '"') and quote in ("", mark):
            quote = "" if quote else mark
        if not match[1] or (value := values.get(match[1].strip())) is None:
            return match[0]
        name = f"value_{len(assignments)}"
        assignments.append(f"{name}={shlex.quote(str(value))}; ")
        return _REFERENCE[quote].format(name)

    body = _FIELD_OR_QUOTE.sub(replace, command)
    return "".join(assignments) + body
