"""MCP servers: where each is, or how it is started."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, PositiveFloat, TypeAdapter, model_validator

from watchbill.agents.catalogue.item import Item, Source
from watchbill.agents.settings import Key, Url
from watchbill.base.errors import WatchbillError
from watchbill.base.text import map_strings

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = re.compile("key|token|secret|password|authorization", re.IGNORECASE)
_WRAPPER = "mcpServers"  # Servers' own instructions give their entry under this key.
_TEXT_MAP = TypeAdapter(dict[str, str | int | float | bool])


def _as_json(value: Any) -> Any:
    if not value:
        return ""
    given = _TEXT_MAP.validate_json(value) if isinstance(value, str) else _TEXT_MAP.validate_python(value)
    return json.dumps({name: item if isinstance(item, str) else json.dumps(item) for name, item in given.items()})


SecretMap = Annotated[str, BeforeValidator(_as_json), Field(repr=False)]
"""A map that is held as JSON text, so that it is encrypted whole."""


class McpServer(Item, frozen=True):
    kind = "mcp_servers"
    noun = "MCP server"
    route = "/admin/mcp-servers"
    patterns = ("mcp",)
    secret_fields = ("api_key", "headers", "env")

    display_name: str = ""
    is_enabled: bool = True
    type: str = ""
    """Only `sse` has a meaning. Other clients' files say `stdio` and `http` too."""
    url: Url | None = None
    api_key: Key = ""
    headers: SecretMap = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: SecretMap = ""
    timeout: PositiveFloat = 60

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("a server has either a url or a command")
        return self

    @property
    def may_be_sse(self) -> bool:
        """Whether it may speak only the protocol's first transport over HTTP. Some kept its address for the newer."""
        return self.type.lower() == "sse" or (not self.type and urlsplit(self.url or "").path.endswith("/sse"))

    @property
    def http_headers(self) -> dict[str, str]:
        bearer = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        return bearer | dict(json.loads(self.headers or "{}"))

    @property
    def variables(self) -> dict[str, str]:
        return dict(json.loads(self.env or "{}"))

    def secret_values(self) -> list[str]:
        named = (self.http_headers | self.variables).items()
        return [value.removeprefix("Bearer ") for name, value in named if _SECRET_NAME.search(name)]

    @classmethod
    def read(cls, source: Source) -> Iterator[Self]:
        """A broken entry leaves the others."""
        file = source.yaml()
        servers, errors = file.data or {}, []
        within = (_WRAPPER,) if isinstance(servers, dict) and _WRAPPER in servers else ()
        servers = servers[_WRAPPER] if within else servers
        if not isinstance(servers, dict):
            raise WatchbillError(f"{file.where()}: this is a map from names to servers.", "Write 'name: {url: ...}'.")
        expand = partial(_VARIABLE.sub, lambda match: source.settings.variable(match[1], match[2] or ""))
        for name, entry in servers.items():
            given = map_strings(expand, entry) if isinstance(entry, dict) else {}
            if not any(value for key, value in given.items() if str(key).lower() in ("url", "command")):
                hints = [key.text for key in cls.unheeded_keys(given)]
                skipped = (
                    f"{file.where([*within, name])}: the server {name!r} has no url and no command, and is skipped."
                )
                source.warnings.append(" ".join([skipped, *hints]))
                continue
            try:
                yield cls.from_file(source, file, given, (*within, name), id=name)
            except WatchbillError as error:
                errors.append(error)
        if errors:
            source.warnings += [error.cause for error in errors[1:]]
            raise errors[0]
