"""Handoffs that say "passed", held against the transcripts of the sessions behind them."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cache
from os.path import relpath

from watchbill import grade
from watchbill.base.errors import NotFoundError
from watchbill.coord import Issue, Packet, WorkspaceView
from watchbill.loop.handoff import packet_id, touched
from watchbill.loop.seat import session_name

_NEWEST = 20
_CONTRARY = ("failed", "weakened", "stale", "unverified")
_SOON_AFTER = timedelta(hours=1)
_MOST_CANDIDATES = 10


def contradicted_handoffs(view: WorkspaceView, *, scan: bool = True) -> list[Issue]:
    """An error where the handoff names its session, and a warning where the session can only be inferred.

    Without `scan`, the index is read as it stands.
    """
    packets = [packet for packet in view.packets.all() if packet.validation.status == "passed"][-_NEWEST:]
    if not packets:
        return []
    if scan:
        grade.scan()
    sessions = grade.sessions(repo=str(view.root))
    named = {name: each for each in sessions for name in (packet_id(each.id), session_name(each.harness, each.id))}
    issues, show = [], cache(grade.show)
    for packet in packets:
        own = [named[name] for name in (packet.id, packet.agent) if name in named][:1]
        suspects = own or list(_around(view, packet, sessions, show))
        states = [(session, state) for session in suspects if (state := _state(show(session.name), packet))]
        if states and not any(_backs(state, packet) for _, state in states):
            message = _message(packet, *states[0], is_own=bool(own))
            path = relpath(view.packets.path(packet), view.root)
            issues.append(Issue("error" if own else "warning", "validation_contradicted", message, path))
    return issues


def _around(
    view: WorkspaceView, packet: Packet, sessions: list[grade.Session], show: Callable[[str], grade.SessionDetail]
) -> Iterator[grade.Session]:
    """The sessions at work when it was written; else the last one before, if that changed its files or just ended."""
    written = datetime.fromisoformat(packet.created_at)
    earlier = [
        (session.ended_at, session)
        for session in sessions
        if session.verdict != "none" and session.started_at and session.ended_at and session.started_at <= written
    ]
    earlier.sort(key=lambda entry: entry[0], reverse=True)
    if working := [session for ended, session in earlier if ended >= written]:
        yield from working[:_MOST_CANDIDATES]
        return
    for ended, session in earlier[:1]:
        files = touched(view, (file.path for file in show(session.name).files))
        if set(files) & set(packet.changed_paths) or written - ended < _SOON_AFTER:
            yield session


def _state(session: grade.SessionDetail, packet: Packet) -> grade.Assessment | grade.SessionDetail | None:
    """The evidence as it stood when the handoff was written. The index has only a session's last state."""
    written = datetime.fromisoformat(packet.created_at)
    state: grade.Assessment | grade.SessionDetail = session
    if session.ended_at and session.ended_at > written:
        try:
            state = grade.assess_at(session.name, written.timestamp())
        except NotFoundError:
            return None
    return None if state.verdict == "none" else state


def _backs(state: grade.Assessment | grade.SessionDetail, packet: Packet) -> bool:
    """A handoff that names only a build or a linter needs only that."""
    passed = {
        check.command for check in state.checks if check.kind != "test" and check.current and check.result == "passed"
    }
    named = set(packet.validation.commands)
    return state.verdict not in _CONTRARY or bool(named and named <= passed)


def _message(
    packet: Packet, session: grade.Session, state: grade.Assessment | grade.SessionDetail, *, is_own: bool
) -> str:
    whose = "its session" if is_own else "the session at work then"
    said = f'Handoff {packet.id[:8]} by {packet.agent} says "passed"'
    return f"{said}, but the verdict of {whose} was {state.verdict}: `watchbill grade show {session.id}`."
