"""JSON Schemas cut down to the few keywords that every provider takes, and that small models follow."""

import re
from typing import Any

from watchbill.agents.providers.model import Json

_ARGUMENT_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)  # Anthropic's rule.
_TYPES = ("string", "number", "integer", "boolean", "array", "object")
_MOST_PARTS = 2000  # References may form a cycle, or multiply each other.
_DEEPEST = 10


def plain_schema(parameters: Json) -> Json:
    """References are followed, and of alternatives the first stands, except that objects' properties are joined.

    It may be narrower or wider than the original, against which a call is still checked.
    """
    left = _MOST_PARTS

    def merged(schema: object, depth: int) -> Json:
        nonlocal left
        if not isinstance(schema, dict) or depth > _DEEPEST or (left := left - 1) < 0:
            return {}
        whole = ({"enum": [schema["const"]]} if "const" in schema else {}) | schema
        needed = [_referred(parameters, schema.get("$ref")), *_list(schema.get("allOf"))]
        options = [it for key in ("anyOf", "oneOf") for it in _list(schema.get(key)) if it != {"type": "null"}]
        for part in (merged(it, depth + 1) for it in needed):
            whole = _joined(whole, part) | {"required": _list(whole.get("required")) + _list(part.get("required"))}
        for part in (merged(it, depth + 1) for it in options):
            first = part if _type(whole) in (None, _type(part)) else {}
            whole = _joined(whole, {key: value for key, value in first.items() if key != "required"})
        return whole

    def plain(schema: object, depth: int) -> Json:
        whole = merged(schema, depth)
        kind = (_type(whole) or "string") if depth else "object"
        result: Json = {"type": kind}
        if depth and whole.get("description"):  # The tool's own is given apart.
            result["description"] = str(whole["description"])
        if kind == "string" and (choices := [it for it in _list(whole.get("enum")) if isinstance(it, str)]):
            result["enum"] = choices
        elif kind == "array":
            result["items"] = plain(whole.get("items"), depth + 1)
        elif kind == "object" and (_properties(whole) or not depth):
            named = {name: it for name, it in _properties(whole).items() if _ARGUMENT_NAME.fullmatch(name)}
            result["properties"] = {name: plain(it, depth + 1) for name, it in named.items()}
            result["required"] = [name for name in named if name in _list(whole.get("required"))]
        return result

    return plain(parameters, 0)


def _referred(root: Json, reference: object) -> object:
    found: object = root if isinstance(reference, str) and reference.startswith("#") else None
    for key in str(reference).split("/")[1:]:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _joined(first: Json, second: Json) -> Json:
    """Each alternative of a union often fixes the same property to a value of its own."""
    properties = _properties(first) | _properties(second)
    for name in _properties(first).keys() & _properties(second).keys():
        properties[name] = {"anyOf": [_properties(first)[name], _properties(second)[name]]}
    choices = {"enum": first["enum"] + second["enum"]} if _list(first.get("enum")) and _list(second.get("enum")) else {}
    return second | first | choices | ({"properties": properties} if properties else {})


def _type(schema: Json) -> str | None:
    given = schema.get("type") or ("object" if "properties" in schema else None)
    return next((kind for kind in _list(given) or [given] if kind in _TYPES), None)


def _properties(schema: Json) -> Json:
    return found if isinstance(found := schema.get("properties"), dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
