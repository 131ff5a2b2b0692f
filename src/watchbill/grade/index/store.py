"""Writing graded sessions to the index. The caller holds the scan's lock."""

import sqlite3
from collections.abc import Sequence

from msgspec import Raw
from msgspec.msgpack import Decoder, encode
from msgspec.structs import astuple, replace

from watchbill.grade.index.calls import CallBook
from watchbill.grade.index.database import EACH, each, insert
from watchbill.grade.index.queries import assessment
from watchbill.grade.index.rows import Graded
from watchbill.grade.index.spend import key_hashes
from watchbill.grade.scanner.families import GRADING_VERSION, Family
from watchbill.grade.scanner.remains import Remains

_RawCalls = dict[str, dict[str, Raw]]
"""Here calls are only moved, never read."""
_FAMILY, _CALLS = Decoder(Family), Decoder(_RawCalls)
_REPRICED_AT_ONCE = 200
_GRADINGS = "from sessions join gradings on session = pk where node = ''"
_LESSER_COPIES = """
    select distinct copy.pk from sessions copy join sessions best using (id)
    where id = ? and copy.listed and best.listed and iif(
        copy.harness = best.harness,
        copy.node > best.node and copy.started_at = best.started_at and copy.title = best.title,
        copy.harness = 'atif'
    )
"""
"""An export gives way to its original, and a transcript that two machines hold is this one's, or the first's."""


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._execute = database.execute
        self._book = CallBook(database)

    def adopt(self, prices: str, adapters: str) -> None:
        """Under other prices everything is priced again, and under other rules or adapters every file gets a look."""
        with self._database:
            if self._changes("prices", prices):
                sessions = [pk for (pk,) in self._execute("select pk from sessions")]
                for start in range(0, len(sessions), _REPRICED_AT_ONCE):
                    self._book.recount(set(sessions[start : start + _REPRICED_AT_ONCE]))
            if self._changes("grading", f"{GRADING_VERSION} {adapters}"):
                self._execute("update files set stamp = ''")

    def outdated(self, found: list[Family]) -> list[tuple[Family, bool]]:
        """The sessions to grade, and whether each is live. A file that is gone is no reason: its evidence stays."""
        jobs, query = [], f"select version, family, listed {_GRADINGS} and id = ? and harness = ?"
        for family in found:
            version, before, listed = self._execute(query, [family.id, family.harness]).fetchone() or (None, b"", False)
            if listed and family.orphaned:
                continue
            if version != GRADING_VERSION:
                jobs.append((self.with_remains(family) if before else family, False))
            elif family.supersedes(earlier := _FAMILY.decode(before)):
                jobs.append((self.with_remains(family), family.size > earlier.size))
        return jobs

    def with_remains(self, family: Family) -> Family:
        """The family, with what was stored of each subagent whose transcript has gone since."""
        query = f"select pk, family {_GRADINGS} and id = ? and harness = ?"
        if not (row := self._execute(query, [family.id, family.harness]).fetchone()):
            return family
        earlier = _FAMILY.decode(row[1])
        ids, paths = {source.id for source in family.sources}, {source.path for source in family.sources}
        remains = [gone for gone in earlier.remains if gone.id not in ids]
        if lost := [one for one in earlier.sources if one.parent and one.id not in ids and one.path not in paths]:
            found = assessment(self._database, row[0])
            remains += [Remains.of(source.id, source.path, found) for source in lost]
        return replace(family, remains=remains)

    def put(self, batch: list[Graded]) -> None:
        """Store all or none, so that a scan that is killed leaves whole sessions."""
        with self._database:
            recount: set[int] = set()
            for graded in batch:
                recount |= self._put(graded)
            if recount:
                self._book.recount(recount)

    def _changes(self, fact: str, value: str) -> bool:
        """Set a fact. Returns whether it had another value, or none."""
        if self._execute("select 1 from facts where name = ? and value = ?", [fact, value]).fetchone():
            return False
        self._execute("replace into facts values (?, ?)", [fact, value])
        return True

    def _put(self, graded: Graded) -> set[int]:
        """Returns the sessions whose spend has to be worked out again."""
        family, calls, keys = graded.family, graded.calls, graded.keys
        removed = self._remove(family, graded.row.get("node", ""))
        earlier = {path: of_file for of_session in removed.values() for path, of_file in of_session.items()}
        if kept := _only_in(earlier, earlier.keys() - family.paths, calls):
            merged = kept | _CALLS.decode(calls)
            calls, keys = encode(merged), key_hashes(merged)
        row = graded.row | {"pk": min(removed, default=None)}  # Under its old number, its call keys can stay.
        columns, marks = ", ".join(row), ", ".join("?" * len(row))
        session = self._execute(f"insert into sessions ({columns}) values ({marks})", [*row.values()]).lastrowid
        assert session is not None
        rows: dict[str, Sequence[Sequence[object]]] = {
            "gradings": [(GRADING_VERSION, encode(family), encode(graded.skipped) if graded.skipped else None)],
            "details": [(graded.assessment, calls, graded.notes)],
            "attempts": list(map(astuple, graded.attempts)),
            "touches": graded.touches,
            "commits": graded.commits,
        }
        for table, of_table in rows.items():
            insert(self._database, table, session, of_table)
        self._book.set_spend(session, graded.spend)
        sharing = self._book.replace_keys({pk: key_hashes(had) for pk, had in removed.items()}, session, keys)
        return sharing | ({session} if sharing or kept else set()) | self._unlist_copies(family.id)

    def _unlist_copies(self, session_id: str) -> set[int]:
        """Of a session that is here twice, the best copy counts. Returns the others, emptied, and who shared calls."""
        recount: set[int] = set()
        for (session,) in self._execute(_LESSER_COPIES, [session_id]).fetchall():
            keys = key_hashes(_CALLS.decode(self._book.encoded(session)))
            recount |= {session} | self._book.replace_keys({session: keys}, session, set())
            self._execute("update details set calls = ? where session = ?", [encode({}), session])
            self._execute("update sessions set listed = false where pk = ?", [session])
        return recount

    def _remove(self, family: Family, node: str) -> dict[int, _RawCalls]:
        """Take out the session, and subagents that stood in for it. Returns the calls of each, whose keys remain."""
        agents = each({family.id, *(source.id for source in family.sources)})
        rows = self._execute(
            "select pk, family from sessions join gradings on session = pk"
            f" where id in ({EACH}) and harness = ? and node = ?",
            [agents, family.harness, node],
        )
        removed = {}
        for session, earlier in rows.fetchall():
            removed[session] = _CALLS.decode(self._book.encoded(session))
            self._execute("delete from sessions where pk = ?", [session])
            # What takes its place may have been graded from fewer files, so the next whole scan looks at them again.
            self._execute(f"update files set stamp = '' where path in ({EACH})", [each(_FAMILY.decode(earlier).paths)])
        return removed


def _only_in(earlier: _RawCalls, gone: set[str], present: bytes) -> _RawCalls:
    """The calls of the files that are gone, unless a file that is present has all of them: that is a move."""
    now = _CALLS.decode(present).values() if gone else ()
    return {path: earlier[path] for path in gone if not any(earlier[path].items() <= one.items() for one in now)}
