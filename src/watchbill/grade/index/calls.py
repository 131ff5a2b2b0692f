"""The stored model calls, and which session each counts for: a resumed or forked session repeats those of another."""

import sqlite3

from msgspec.msgpack import Decoder

from watchbill.grade.index.database import EACH, each, insert
from watchbill.grade.index.rows import Calls, SpendRow
from watchbill.grade.index.spend import SLOT_SECONDS, distinct, key_hashes, spend_of

_CALLS = Decoder(Calls)
_SENIOR_FIRST = "not listed, coalesce(started_at, 0), coalesce(ended_at, 0), id, harness, node"


class CallBook:
    """The caller holds the scan's lock, and commits."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._execute = database.execute

    def encoded(self, session: int) -> bytes:
        calls: bytes = self._execute("select calls from details where session = ?", [session]).fetchone()[0]
        return calls

    def replace_keys(self, before: dict[int, set[int]], session: int, keys: set[int]) -> set[int]:
        """Give a session these keys, in place of those that it and others had. Returns who else has any of either."""
        for owner, had in before.items():
            gone = each(had - keys if owner == session else had)
            self._execute(f"delete from call_keys where session = ? and hash in ({EACH})", [owner, gone])
        added = keys.difference(before.get(session, ()))
        shared = self._execute(f"select session from sharers where session in ({EACH})", [each(before)])
        others = self._holders(added.union(*(before[owner] for (owner,) in shared))) - {session}
        self._execute("insert into call_keys select value, ? from json_each(?)", [session, each(added)])
        if others:
            self._execute(f"insert or ignore into sharers {EACH}", [each(others | {session})])
        return others

    def recount(self, sessions: set[int]) -> None:
        """A call that sessions share counts for the one with its largest count, and in a tie for the earliest."""
        calls = {session: _CALLS.decode(self.encoded(session)) for session in self._by_seniority(sessions)}
        owners: dict[str, tuple[int, int]] = {}
        for rival in self._by_seniority(self._holders(set().union(*map(key_hashes, calls.values())))):
            for key, call in distinct(calls.get(rival) or _CALLS.decode(self.encoded(rival))).items():
                if key not in owners or call.tokens.total > owners[key][1]:
                    owners[key] = rival, call.tokens.total
        for session, own in calls.items():
            self._execute("delete from spend where session = ?", [session])
            self.set_spend(session, spend_of(own, {key for key in distinct(own) if owners[key][0] != session}))

    def set_spend(self, session: int, rows: list[SpendRow]) -> None:
        """A session that spent nothing still has a row, so that it is counted under its day and its model."""
        insert(self._database, "spend", session, rows)
        if not rows:
            self._execute(
                "insert into spend select pk, cast(coalesce(started_at, 0) / ?1 as int) * ?1, coalesce(model, ''), '',"
                " 0, 0, 0, 0, null, 0 from sessions where pk = ?2 and listed",
                [SLOT_SECONDS, session],
            )

    def _by_seniority(self, sessions: set[int]) -> list[int]:
        """Those of them that are still stored."""
        rows = self._execute(f"select pk from sessions where pk in ({EACH}) order by {_SENIOR_FIRST}", [each(sessions)])
        return [session for (session,) in rows]

    def _holders(self, keys: set[int]) -> set[int]:
        rows = self._execute("select distinct session from json_each(?) join call_keys on hash = value", [each(keys)])
        return {session for (session,) in rows}
