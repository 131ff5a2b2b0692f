"""The JSON export: all that the index holds of some sessions. It is also what `merge` reads."""

import sqlite3
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from watchbill.base.tokens import Tokens
from watchbill.grade.evidence.records import Assessment
from watchbill.grade.handoffs.records import Notes
from watchbill.grade.index.queries import assessment, stored_notes
from watchbill.grade.index.rows import Attempt, Calls
from watchbill.grade.index.spend import distinct
from watchbill.grade.records import Session

FORMAT = "watchbill-sessions"
VERSION = 1
IDENTIFIERS = frozenset({"id", "key", "key_id", "node", "attempt", "sha"})
"""The fields that are never redacted. They look random, and are how a session or a call is known again."""

KeyId = Annotated[str, Meta(pattern=r"^v1:sha256:[0-9a-f]{64}\Z")]


class ModelCall(Struct, kw_only=True, omit_defaults=True):
    """The index's `Call`, with names. Costs are not carried: each machine applies its own prices."""

    key: str
    time: float
    model: str
    provider: str | None = None
    attempt: str = ""
    tokens: Tokens
    hour_writes: int = 0
    summed: bool = False
    recorded_cost: float | None = None
    speed: str = ""


class SessionRecord(Session, kw_only=True):
    node: KeyId
    """The machine that graded it, which need not be the one that exports it."""
    subagents: int
    assessment: Assessment
    notes: Notes
    attempts: list[Attempt]
    calls: list[ModelCall]


class Bundle(Struct):
    format: str
    version: int
    key_id: KeyId
    redacted: bool
    sessions: list[msgspec.Raw]
    """Each is a `SessionRecord`."""


def session_record(database: sqlite3.Connection, pk: int, session: Session, key_id: str) -> SessionRecord:
    subagents, calls = database.execute(
        "select subagents, calls from sessions join details on session = pk where pk = ?", [pk]
    ).fetchone()
    columns = Attempt.__struct_fields__
    attempts = database.execute(
        f"select {', '.join(columns)} from attempts where session = ? order by started_at", [pk]
    )
    fields: dict[str, Any] = asdict(session) | {"node": session.node or key_id}
    return SessionRecord(
        **fields,
        subagents=subagents,
        assessment=assessment(database, pk),
        notes=stored_notes(database, pk),
        attempts=[msgspec.convert(dict(zip(columns, row, strict=True)), Attempt, strict=False) for row in attempts],
        calls=[
            ModelCall(key=key, **asdict(call))
            for key, call in distinct(msgspec.msgpack.decode(calls, type=Calls)).items()
        ],
    )
