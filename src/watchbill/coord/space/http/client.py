"""The commands' client, for our server or Seedrop's. It answers as `Desk` does."""

import http.client
import math
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.base.text import load_json, storable_json
from watchbill.coord.errors import InvalidError
from watchbill.coord.records import Uuid, checked
from watchbill.coord.space.http.protocol import PASSPORT_HEADER, REQUEST_ID_HEADER, ROUTES

TIMEOUT_S = 15
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}


class SpaceClient:
    def __init__(self, url: str, passport_id: str, token: str | None = None) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self.passport_id = passport_id
        self._token = token

    def call(self, operation: str, request_id: str | None = None, **arguments: Any) -> dict[str, Any]:
        route, arguments = ROUTES[operation], storable_json(arguments)
        fields = {name: arguments.pop(name) for name in route.input.__struct_fields__ if name in arguments}
        path = route.path.format_map({name: quote(value, safe="") for name, value in arguments.items()})
        body = msgspec.json.encode(route.input(**fields)) if route.method == "POST" else None
        if body is None and (query := msgspec.to_builtins(route.input(**fields))):
            path += "?" + urlencode({name: "true" if value is True else value for name, value in query.items()})
        if {"wait", "after"} & {*fields} and not self._can_wait:
            raise WatchbillError(f"{self.url} can neither wait nor read from a cursor.", "Serve it with watchbill.")
        return self._request(route.method, path, body, request_id, fields.get("wait", 0))

    @cached_property
    def _can_wait(self) -> bool:
        """Seedrop's server passes over a query that it does not know, and would answer at once with everything."""
        return "wait" in self._request("GET", "/health").get("features", ())

    def _request(
        self, method: str, path: str, body: bytes | None = None, request_id: str | None = None, wait: float = 0
    ) -> dict[str, Any]:
        headers = {
            "Content-Type": "application/json",
            "Authorization": self._token and f"Bearer {self._token}",
            PASSPORT_HEADER: self.passport_id,
            REQUEST_ID_HEADER: request_id and checked(request_id, Uuid, "request id"),
        }
        status, data = self._send(method, path, body, headers, TIMEOUT_S + wait)
        try:
            reply = load_json(data)
        except ValueError:
            reply = None
        if not isinstance(reply, dict) and status >= 500:
            raise WatchbillError(f"The space server at {self.url} failed, or is stopping ({status}).", "Try again.")
        if not isinstance(reply, dict):
            raise WatchbillError(f"{self.url} answered {status}, and not as a space server does.", "Check the URL.")
        if status >= 300:
            error = reply.get("error")
            message = str(error.get("message") if isinstance(error, dict) else f"{status}: {reply}")
            raise WatchbillError(*message.split("\n", 1))
        return reply

    def _send(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str | None], timeout: float
    ) -> tuple[int, bytes]:
        try:
            url = urlsplit(self.url)
            connection = _CONNECTIONS[url.scheme](url.netloc, timeout=None if math.isinf(timeout) else timeout)
            try:
                encoded = {name: value.encode() for name, value in headers.items() if value}
                connection.request(method, url.path.rstrip("/") + path, body, encoded)
                response = connection.getresponse()
                return response.status, response.read()
            finally:
                connection.close()
        except (KeyError, ValueError, OverflowError, http.client.InvalidURL) as error:
            raise InvalidError(f"Cannot send this request to {self.url}.", "Give a URL as http://HOST:PORT.") from error
        except (OSError, http.client.HTTPException) as error:
            next_step = "Start it with `watchbill space serve`, or drop --url and SEEDROP_SPACE_URL to use the files."
            raise WatchbillError(f"No answer from the space server at {self.url}: {error}.", next_step) from error
