"""`Presence`: who is about, and at what. It is the one thing that deleting `live.db` loses."""

import sqlite3
from collections import Counter
from typing import Any

from msgspec import structs

from watchbill.base.errors import NotFoundError
from watchbill.base.text import storable
from watchbill.coord.errors import ForbiddenError
from watchbill.coord.records import checked, epoch_ms, new_id, now_ms, timestamp
from watchbill.coord.space import live, membership
from watchbill.coord.space.records import SeenSession, Session
from watchbill.coord.space.store import Acting, SpaceStore

ONLINE_MS = 60_000
_SESSIONS = f"SELECT {', '.join(Session.__struct_fields__)} FROM sessions"


class Presence(Acting):
    def register(self, *, space_id: str | None = None, working_on: str | None = None) -> Session:
        """Begin a session, in a space if one is named."""
        now, space_id = timestamp(), space_id and membership.joined(self, space_id).id
        with live.transaction(self.store.live_path) as database:
            row = {"id": new_id(), "space_id": space_id, "created_at": now, "last_seen_at": now}
            return self._save(database, row | {"working_on": working_on})

    def heartbeat(self, session_id: str, *, working_on: str | None = None) -> Session:
        """Say that the session is alive, and what it is at now. Without `working_on`, that is cleared."""
        with live.transaction(self.store.live_path) as database:
            if not (row := self._own(database, session_id)):
                raise NotFoundError(f"There is no session {session_id!r}.", "Register again.")
            return self._save(database, row | {"last_seen_at": timestamp(), "working_on": working_on})

    def acknowledge(self, session_id: str, observed_at: str) -> Session:
        """Record that a session was seen at some time, making it if need be. It only moves forward, as far as now."""
        seen = timestamp(min(epoch_ms(observed_at), now_ms()))
        with live.transaction(self.store.live_path) as database:
            row = self._own(database, session_id) or {"id": session_id, "created_at": seen, "last_seen_at": seen}
            latest = max(row["last_seen_at"], seen, key=epoch_ms)
            return self._save(database, row | {"last_seen_at": min(latest, timestamp(), key=epoch_ms)})

    def refresh(self) -> None:
        """Whatever a passport does shows that its sessions are alive."""
        if self.store.live_path.exists():
            with live.using(self.store.live_path) as database:
                update = "UPDATE sessions SET last_seen_at = ? WHERE passport_id = ?"
                database.execute(update, [timestamp(), self.passport_id])

    def end(self, session_id: str) -> None:
        with live.transaction(self.store.live_path) as database:
            if self._own(database, session_id):
                database.execute("DELETE FROM sessions WHERE id = ?", [session_id])

    def list(
        self, *, space_id: str | None = None, passport_id: str | None = None, ttl_ms: int = ONLINE_MS
    ) -> list[SeenSession]:
        """Sessions, offline ones too, the last seen first."""
        space_id = space_id and membership.joined(self, space_id).id
        passport_id = passport_id and self.store.roster().agent_id(passport_id)
        sessions = [
            session
            for session in seen_sessions(self.store, ttl_ms)
            if space_id in (None, session.space_id) and passport_id in (None, session.passport_id)
        ]
        online = Counter(session.passport_id for session in sessions if session.online)
        for session in sessions:
            if session.online and online[session.passport_id] > 1:
                session.duplicate_sessions = online[session.passport_id]
        return sessions

    def _own(self, database: sqlite3.Connection, session_id: str) -> dict[str, Any] | None:
        row: dict[str, Any] | None = database.execute(f"{_SESSIONS} WHERE id = ?", [storable(session_id)]).fetchone()
        if row and row["passport_id"] != self.passport_id:
            raise ForbiddenError(f"Session {session_id} is {row['passport_id']}'s.", "Register one of your own.")
        return row

    def _save(self, database: sqlite3.Connection, row: dict[str, Any]) -> Session:
        session = checked(row | {"passport_id": self.passport_id}, Session)
        live.insert(database, "sessions", structs.asdict(session))
        return session


def seen_sessions(store: SpaceStore, ttl_ms: int = ONLINE_MS) -> list[SeenSession]:
    """One that was last seen in the future, before the clock was set back, is not online."""
    with live.using(store.live_path) as database:
        rows = database.execute(f"{_SESSIONS} ORDER BY last_seen_at DESC, id").fetchall()
    return [SeenSession(**row, online=abs(now_ms() - epoch_ms(row["last_seen_at"])) <= ttl_ms) for row in rows]
