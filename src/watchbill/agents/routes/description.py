"""The OpenAPI document: what FastAPI reads from the routes, and what it cannot."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from watchbill.agents.catalogue.item import Item
from watchbill.agents.catalogue.kinds import KINDS
from watchbill.agents.channel_config import ChannelConfig
from watchbill.agents.heartbeats.config import HeartbeatConfig
from watchbill.agents.tasks.task import Task, TaskOrder, Work
from watchbill.agents.workflows.run import Run, Trigger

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


def _named(model: type[BaseModel]) -> Json:
    return {"$ref": _SCHEMAS + model.__name__}


_BODIES: dict[str, type[BaseModel]] = {
    "change_channel": ChannelConfig,
    "change_config": ChannelConfig,
    "change_heartbeat": HeartbeatConfig,
    "change_task": Work,
    "create_task": TaskOrder,
    "trigger": Trigger,
}
"""Of the endpoints that check their own, so as to name the nearest valid key."""

_TASKS = {"type": "array", "items": _named(Task)}
_REPLIES: dict[str, Json] = {
    "list_tasks": {
        "type": "object",
        "properties": {"tasks": _TASKS, "schedules": _TASKS, "total": {"type": "integer"}},
    },
    "list_runs": {"type": "array", "items": _named(Run)},
    "list_heartbeat_runs": {"type": "array", "items": {"type": "object"}},
    "tasks": _named(Task),
    "workflows": _named(Run),
    "heartbeats": _named(HeartbeatConfig),
}
"""By endpoint, or else by tag, where a reply is the public part of a record."""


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
    _describe_models(document)
    return document


def _describe_models(document: Json) -> None:
    models: list[type[BaseModel]] = [*_BODIES.values(), Task, Run]
    _, parts = models_json_schema([(model, "validation") for model in models], ref_template=_SCHEMAS + "{model}")
    for record in (Task, Run):
        del parts["$defs"][record.__name__]["required"]  # A reply is only its public part.
    document["components"]["schemas"] = parts["$defs"] | document["components"]["schemas"]
    for operations in document["paths"].values():
        for operation in operations.values():
            name, replies = operation["summary"].lower().replace(" ", "_"), operation["responses"]
            if name in _BODIES:
                operation["requestBody"] |= _as_json(_named(_BODIES[name]))
            reply = replies.get("200") or replies.get("201")
            if reply and not any(kind.get("schema") for kind in reply.get("content", {}).values()):
                reply |= next((_as_json(_REPLIES[key]) for key in (name, *operation["tags"]) if key in _REPLIES), {})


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
