"""The routes. Each names a method of `Desk`, whose arguments come from the path and from the query or the body."""

from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from watchbill.coord.records import Record, Text, Time, Uuid
from watchbill.coord.space.records import AckResult, Pointer, Role

MAX_BODY_BYTES = 2**20
PASSPORT_HEADER = "X-Seedrop-Passport"
REQUEST_ID_HEADER = "X-Seedrop-Request-Id"
OBSERVE_HEADER = "X-Seedrop-Observe-Only"

Seconds = Annotated[float, Meta(ge=0)]


class _Body(Record, rename="camel"):
    pass


class _Register(_Body):
    space_id: Text | None = None
    working_on: Text | None = None


class _Heartbeat(_Body):
    session_id: Text
    working_on: Text | None = None


class _Acknowledge(_Body):
    session_id: Uuid
    observed_at: Time


class _Post(_Body):
    content: Text
    role: Role | None = None
    replaces: Text | None = None
    tombstone: bool | None = None
    metadata: dict[str, Any] | None = None


class _Notify(_Body):
    recipient_passport_id: Text
    pointer: Pointer
    ttl_ms: Annotated[int, Meta(ge=1)] | None = None


class _InboxAck(Record):
    result: AckResult
    note: str | None = None
    deferred_until: str | None = None


class _Query(msgspec.Struct, omit_defaults=True):
    pass


class _PresenceQuery(_Query, rename="camel"):
    space_id: Text | None = None
    passport_id: Text | None = None
    ttl_ms: Annotated[int, Meta(ge=0)] | None = None


class _AfterQuery(_Query):
    wait: Seconds | None = None
    after: Text | None = None


class _MessagesQuery(_AfterQuery):
    limit: int | None = None


class _InboxQuery(_AfterQuery):
    unacked_only: bool | None = None
    limit: int | None = None


class Route(NamedTuple):
    method: str
    path: str
    input: type[msgspec.Struct]
    """The query of a GET, or the body of a POST."""
    status: int = 200


ROUTES = {
    "register": Route("POST", "/sessions", _Register, 201),
    "heartbeat": Route("POST", "/presence/heartbeat", _Heartbeat),
    "acknowledge": Route("POST", "/presence/ack", _Acknowledge),
    "presence": Route("GET", "/presence", _PresenceQuery),
    "spaces": Route("GET", "/spaces", _Query),
    "join": Route("POST", "/spaces/{space}/join", _Body),
    "leave": Route("POST", "/spaces/{space}/leave", _Body),
    "end": Route("POST", "/spaces/{space}/end", _Body),
    "messages": Route("GET", "/spaces/{space}/messages", _MessagesQuery),
    "post": Route("POST", "/spaces/{space}/messages", _Post, 201),
    "notify": Route("POST", "/notifications", _Notify, 201),
    "notifications": Route("GET", "/notifications", _AfterQuery),
    "ack": Route("POST", "/notifications/{id}/ack", _Body),
    "inbox": Route("GET", "/inbox/{passport}", _InboxQuery),
    "inbox_ack": Route("POST", "/inbox/{passport}/{id}/ack", _InboxAck),
}
