"""A client of the server that `watchbill up` runs. It imports none of the server, and so starts quickly."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from watchbill.base.errors import LaterReleaseError, WatchbillError
from watchbill.base.files import locked, write_atomic
from watchbill.base.home import home

_VERSION = 1
_START = "Start it with `watchbill up`."


@contextmanager
def announced(url: str, key: str) -> Iterator[None]:
    """Let this home's clients find the server for as long as the block runs, or the process lives."""
    record = home() / "servers" / f"{urlsplit(url).port}.json"
    write_atomic(record, json.dumps({"version": _VERSION, "url": url, "key": key}).encode(), mode=0o600)
    try:
        with locked(record):
            yield
    finally:
        record.unlink(missing_ok=True)


def _is_live(record: Path) -> bool:
    """A killed server's record must not be used: the key would go to whoever has its port now."""
    with suppress(BlockingIOError), locked(record, shared=True, wait=False):
        return False
    return True


def _refusal(answer: dict[str, Any]) -> WatchbillError:
    detail, next_step = answer["detail"], answer.get("next_step", "")
    if isinstance(detail, list):
        return WatchbillError("; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in detail) + ".")
    return WatchbillError(detail.removesuffix(next_step).strip(), next_step)


@dataclass(frozen=True)
class Client:
    url: str
    key: str = field(repr=False)

    @classmethod
    def find(cls) -> "Client":
        """The running server of this home."""
        for record in filter(_is_live, sorted(home().glob("servers/*.json"))):
            server = json.loads(record.read_bytes())
            if server["version"] > _VERSION:
                raise LaterReleaseError(record)
            return cls(server["url"], server["key"])
        raise WatchbillError("No watchbill server is running.", _START)

    def chat(self, message: str, *, channel: str, bot_id: str = "default", model: str = "") -> Iterator[dict[str, Any]]:
        """The events of one turn. `channel` is a client id."""
        body = {"message": message, "client_id": channel, "bot_id": bot_id, "model_override": model}
        with self._request("POST", "/chat/stream", body) as response:
            yield from map(json.loads, response)

    def cancel(self, channel: str) -> None:
        self.call("POST", "/chat/cancel", {"client_id": channel})

    def reset(self, channel: str, bot_id: str = "default") -> None:
        self.call("POST", f"{self._channel_path(channel, bot_id)}/reset")

    def switch_session(self, channel: str, bot_id: str, session_id: str) -> None:
        self.call("POST", f"{self._channel_path(channel, bot_id)}/switch-session", {"session_id": session_id})

    def approvals(self, status: str = "pending") -> list[dict[str, Any]]:
        """Newest first. An empty status means any."""
        return list(self.call("GET", f"/api/v1/approvals?status={status}&limit=1000"))

    def decide(self, approval_id: str, *, approved: bool, always: bool = False) -> Any:
        """With `always`, a rule lets the bot use that tool unasked from now on."""
        body = {"approved": approved, "decided_by": "cli", "create_rule": {} if always else None}
        return self.call("POST", f"/api/v1/approvals/{approval_id}/decide", body)

    def call(self, method: str, path: str, body: object = None) -> Any:
        """The route's JSON answer, or None if it has none."""
        with self._request(method, path, body) as response:
            return json.loads(response.read() or "null")

    def save(self, collection: str, item_id: str, fields: dict[str, Any]) -> Any:
        """Create the definition of this id, or change it. `collection` is its kind's route."""
        if any(item["id"] == item_id for item in self.call("GET", collection)):
            return self.call("PUT", f"{collection.rstrip('/')}/{quote(item_id)}", fields)
        return self.call("POST", collection, fields | {"id": item_id})

    def _channel_path(self, channel: str, bot_id: str) -> str:
        found = self.call("POST", "/api/v1/sessions", {"client_id": channel, "bot_id": bot_id})
        return f"/api/v1/channels/{found['channel_id']}"

    @contextmanager
    def _request(self, method: str, path: str, body: object) -> Iterator[HTTPResponse]:
        headers = {
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/json",
            "Accept": "application/x-ndjson, application/json",
        }
        try:
            with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as connection:
                connection.request(method, path, None if body is None else json.dumps(body), headers)
                response = connection.getresponse()
                if response.status >= 400:
                    raise _refusal(json.load(response))
                yield response
        except (OSError, HTTPException, ValueError) as error:
            raise WatchbillError(f"The server at {self.url} stopped answering.", _START) from error
