"""Routes that know the records that they take and give, and the OpenAPI document that is made from them."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from watchbill import __version__
from watchbill.fleet.gateway.errors import Refusal

_REFERENCE = "#/components/schemas/{name}"


class Operation(Route):
    """`answer` gives a response, or a value to send as JSON. Where `takes` is given, it reads that from the body."""

    def __init__(
        self, line: str, answer: Callable[[Request], Awaitable[object]], gives: Any = dict, takes: Any = None
    ) -> None:
        async def endpoint(request: Request) -> Response:
            value = await answer(request)
            return value if isinstance(value, Response) else as_json(value)

        self.method, path = line.split()
        self.gives, self.takes = gives, takes
        super().__init__(path, endpoint, methods=[self.method])


def as_json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def openapi_document(operations: Sequence[Operation]) -> dict[str, Any]:
    kinds = list(dict.fromkeys([Refusal, *(kind for one in operations for kind in (one.gives, one.takes) if kind)]))
    schemas, components = msgspec.json.schema_components(kinds, ref_template=_REFERENCE)
    json = {kind: {"application/json": {"schema": schema}} for kind, schema in zip(kinds, schemas, strict=True)}
    paths: dict[str, dict[str, object]] = {}
    for one in operations:
        described = {
            "parameters": [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                for name in one.param_convertors
            ],
            "responses": {
                "200": {"description": "The answer.", "content": json[one.gives]},
                "default": {"description": "An error, in OpenAI's shape.", "content": json[Refusal]},
            },
        }
        body = {"requestBody": {"required": True, "content": json[one.takes]}} if one.takes else {}
        paths.setdefault(one.path_format, {})[one.method.lower()] = described | body
    return {
        "openapi": "3.1.0",
        "info": {"title": "watchbill fleet", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}, {}],
    }
