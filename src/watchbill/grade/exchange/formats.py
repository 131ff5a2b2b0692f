"""Turning the selected sessions into files. Every string passes through `clean` before it is laid out."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from watchbill.base.errors import NotFoundError
from watchbill.base.node_key import key_id
from watchbill.base.redaction import redact_json
from watchbill.base.text import printable
from watchbill.grade.events import Edit, Event
from watchbill.grade.exchange import bundles
from watchbill.grade.exchange.documents import csv_line, markdown
from watchbill.grade.exchange.trajectories import trajectory
from watchbill.grade.index.database import connect
from watchbill.grade.index.queries import find, show
from watchbill.grade.records import Session, SessionDetail
from watchbill.grade.scanner.direct import timeline

Format = Literal["atif", "json", "csv", "markdown"]
T = TypeVar("T")

_CSV_COLUMNS = (
    "id", "harness", "node", "model", "repo", "cwd", "title", "started_at", "ended_at", "verdict", "partial",
    "inherited", "claims_success", "unbacked_claims", "score", "cost_usd", "unpriced_tokens",
)  # fmt: skip
_CSV_TOKENS = ("input", "output", "cache_read", "cache_write", "total")


class Renderer:
    """Each method yields the pieces of its files, by name, so that a large export is never whole in memory."""

    def __init__(self, sessions: list[Session], *, redacted: bool) -> None:
        self.sessions, self.redacted = sessions, redacted
        self.gone: list[str] = []
        """The sessions whose transcripts were needed and could not be read."""

    def render(self, format: Format) -> Iterator[tuple[str, bytes]]:
        writers: dict[Format, Callable[[], Iterator[tuple[str, bytes]]]] = {
            "atif": self._atif,
            "json": self._json,
            "csv": self._csv,
            "markdown": self._markdown,
        }
        return writers[format]()

    def _atif(self) -> Iterator[tuple[str, bytes]]:
        for number, session in enumerate(self.sessions, 1):
            if (events := self._timeline(session)) is not None:
                name = re.sub(r"[^\w.-]", "_", f"{session.harness}-{session.id}", flags=re.ASCII)[:150]
                data = msgspec.json.encode(trajectory(self._clean(session, Session), events))
                unique = name if name == f"{session.harness}-{session.id}" else f"{name}-{number}"
                yield f"{unique}.json", msgspec.json.format(data, indent=1) + b"\n"

    def _json(self) -> Iterator[tuple[str, bytes]]:
        """One session to a line."""
        own = key_id()
        empty = msgspec.json.encode(bundles.Bundle(bundles.FORMAT, bundles.VERSION, own, self.redacted, []))
        yield "sessions.json", empty.removesuffix(b"]}")
        with connect() as database:
            database.execute("begin")
            for number, session in enumerate(self.sessions):
                record = bundles.session_record(database, find(database, session.name), session, own)
                yield "sessions.json", (b",\n" if number else b"\n") + msgspec.json.encode(self._plain(record))
        yield "sessions.json", b"\n]}\n"

    def _csv(self) -> Iterator[tuple[str, bytes]]:
        yield "sessions.csv", csv_line([*_CSV_COLUMNS, *(f"{name}_tokens" for name in _CSV_TOKENS)]).encode()
        for row in map(self._plain, self.sessions):
            cells = [row[name] for name in _CSV_COLUMNS] + [row["tokens"][name] for name in _CSV_TOKENS]
            yield (
                "sessions.csv",
                csv_line(printable(cell) if isinstance(cell, str) else cell for cell in cells).encode(),
            )

    def _markdown(self) -> Iterator[tuple[str, bytes]]:
        for session in self.sessions:
            text = markdown(self._clean(show(session.name), SessionDetail), self._timeline(session))
            yield "sessions.md", text.encode()

    def _timeline(self, session: Session) -> list[Event] | None:
        try:
            events = list(timeline(session.name))
        except (NotFoundError, OSError, ValueError):
            self.gone.append(session.id)
            return None
        cleaned = self._clean(events, list[Event])
        return [_still_a_change(*pair) for pair in zip(events, cleaned, strict=True)]

    def _plain(self, value: object) -> Any:
        plain = msgspec.to_builtins(value)
        return redact_json(plain, keep=bundles.IDENTIFIERS) if self.redacted else plain

    def _clean(self, value: T, kind: type[T]) -> T:
        return msgspec.convert(self._plain(value), kind) if self.redacted else value


def _still_a_change(before: Event, after: Event) -> Event:
    """An edit that swaps one secret for another reads the same on both sides once redacted."""
    if isinstance(before, Edit) and isinstance(after, Edit) and after.old == after.new and before.old != before.new:
        return replace(after, old=None)
    return after
