"""The records under `.seedrop/space/`, as Seedrop writes them."""

from typing import Any, Literal

from watchbill.coord.records import Record, Text, Time, Versioned

Role = Literal["agent", "human", "system"]
AckResult = Literal["done", "deferred", "ignored"]


class Member(Record):
    passport_id: Text
    joined_at: Time
    left_at: Time | None = None


class SpaceMeta(Versioned):
    id: Text
    name: Text
    lifecycle: Literal["open", "active", "ended", "archived"]
    members: list[Member]
    created_at: Time
    ended_at: Time | None
    archived_at: Time | None

    def __post_init__(self) -> None:
        if (self.ended and not self.ended_at) or (self.lifecycle == "archived" and not self.archived_at):
            raise ValueError(f"a space that is {self.lifecycle} must say since when")

    @property
    def ended(self) -> bool:
        return self.lifecycle in ("ended", "archived")

    @property
    def active_members(self) -> list[Member]:
        return [member for member in self.members if member.left_at is None]

    def has(self, passport_id: str) -> bool:
        return any(member.passport_id == passport_id for member in self.active_members)


class Message(Versioned):
    id: Text
    space_id: Text
    author_passport_id: Text
    role: Role
    created_at: Time
    content: Text
    principal_chain: list[Text] | None = None
    author_autonomous: bool | None = None
    replaces: Text | None = None
    tombstone: bool | None = None
    metadata: dict[str, Any] | None = None


class Pointer(Record):
    kind: Text
    ref: Text


class NotificationRecord(Versioned):
    id: Text
    recipient_passport_id: Text
    sender_passport_id: Text
    created_at: Time
    expires_at: Time
    pointer: Pointer
    acked_at: Time | None


class Session(Versioned, kw_only=True):
    id: Text
    passport_id: Text
    space_id: Text | None = None
    created_at: Time
    last_seen_at: Time
    working_on: Text | None = None


class SeenSession(Session, kw_only=True):
    online: bool
    duplicate_sessions: int | None = None


class Mention(Record, kw_only=True):
    id: Text
    message_id: Text
    space_id: Text
    space_name: str | None = None
    recipient_passport_id: Text
    sender_passport_id: Text
    sender_principal_chain: list[str] | None = None
    content: str
    created_at: Text
    delivered_at: str | None = None
    acked_at: str | None = None
    ack_result: AckResult | None = None
    ack_note: str | None = None
    deferred_until: str | None = None
