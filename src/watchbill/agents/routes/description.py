"""The OpenAPI document: what FastAPI reads from the routes, and what it cannot."""

from typing import Any

from fastapi import FastAPI

from watchbill.agents.catalogue.item import Item
from watchbill.agents.catalogue.kinds import KINDS

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_PROBLEM = {"type": "object", "required": ["detail"], "properties": {"detail": {"type": ["string", "array"]}}}
_OPENAI_PROBLEM = {
    "type": "object",
    "required": ["error"],
    "properties": {"error": {"type": "object", "required": ["message", "type"]}},
}
_REFUSALS = {
    "401": "The key is wrong, switched off or expired.",
    "403": "The key lacks the scope, or the request is from another site's page.",
    "default": "The cause, and the next step.",
}


def describe(app: FastAPI) -> Json:
    if app.openapi_schema:
        return app.openapi_schema
    document = FastAPI.openapi(app)
    schemas = document["components"]["schemas"]
    schemas |= {"Problem": _PROBLEM, "OpenAIProblem": _OPENAI_PROBLEM}
    for generated in ("HTTPValidationError", "ValidationError"):
        schemas.pop(generated, None)
    for path, operations in document["paths"].items():
        problem = _as_json({"$ref": _SCHEMAS + ("OpenAIProblem" if path.startswith("/v1/") else "Problem")})
        for operation in operations.values():
            operation["responses"].pop("422", None)
            for status, meaning in _REFUSALS.items():
                if operation.get("security") or status == "default":
                    operation["responses"][status] = {"description": meaning, **problem}
    for kind in KINDS:
        if kind.route:
            _describe_kind(document, kind, f"/api/v1{kind.route}")
    return document


def _describe_kind(document: Json, kind: type[Item], path: str) -> None:
    """A definition's routes check their own bodies, and never give out a secret."""
    many, one = document["paths"][path], document["paths"][f"{path.rstrip('/')}/{{item_id}}"]
    item = one["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    schema = document["components"]["schemas"][item["$ref"].removeprefix(_SCHEMAS)]
    fields = schema["properties"]
    for name in kind.secret_fields:
        fields[name]["writeOnly"] = True
        fields[f"has_{name}"] = {"type": "boolean", "readOnly": True}
    for name in ("source_type", "source_path"):
        fields[name]["readOnly"] = True
    schema["required"] = [name for name in schema.get("required", ()) if name not in ("id", *kind.secret_fields)]
    many["post"]["requestBody"] |= _as_json(item)
    one["put"]["requestBody"] |= _as_json({"type": "object", "properties": fields})
    listed: Json = {"type": "array", "items": item}
    if kind.kind == "bots":
        listed = {"type": "object", "properties": {"bots": listed, "total": {"type": "integer"}}}
    many["get"]["responses"]["200"] |= _as_json(listed)


def _as_json(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}
