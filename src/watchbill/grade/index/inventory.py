"""The files that scans have found, so that the next one looks only at those that changed."""

import sqlite3
from collections.abc import Collection

from msgspec import Struct
from msgspec.msgpack import Decoder, encode

from watchbill.grade.adapters.sources import Source
from watchbill.grade.index.database import EACH, each
from watchbill.grade.records import ScanResult, Skipped

_SOURCE, _SKIPPED = Decoder(Source), Decoder(list[Skipped])


class File(Struct, gc=False):
    """What a file was found to be."""

    harness: str = ""
    sources: list[Source] = []
    problem: str = ""


class Inventory:
    """A file has a stamp only while its sessions are graded as it stands. The caller holds the scan's lock."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._execute = database.execute

    def roots(self) -> list[str]:
        return [path for (path,) in self._execute("select path from roots")]

    def remember(self, roots: list[str]) -> None:
        with self._database:
            self._database.executemany("insert or ignore into roots values (?)", zip(roots))

    def stamps(self) -> dict[str, str]:
        return dict(self._execute("select path, stamp from files"))

    def forget(self, gone: Collection[str]) -> list[Source]:
        """Returns the transcripts that these files held."""
        with self._database:
            held = self._execute(f"select source from sources where path in ({EACH})", [each(gone)]).fetchall()
            self._execute(f"delete from files where path in ({EACH})", [each(gone)])
        return [_SOURCE.decode(source) for (source,) in held]

    def note(self, files: dict[str, File]) -> None:
        sources = [source for file in files.values() for source in file.sources]
        with self._database:
            self._execute(f"delete from files where path in ({EACH})", [each(files)])
            self._database.executemany(
                "insert into files values (?, '', ?, ?)", ((path, it.harness, it.problem) for path, it in files.items())
            )
            self._database.executemany(
                "insert into sources values (?, ?, ?, ?, ?)",
                ((one.path, one.harness, one.id, one.parent or one.id, encode(one)) for one in sources),
            )

    def kin(self, sources: list[Source]) -> list[Source]:
        """These transcripts, and all that are tied to them by their ids and their parents' ids."""
        found: dict[int, Source] = {}
        asked: set[str] = set()
        while ids := {name for source in sources for name in (source.id, source.parent or source.id)} - asked:
            asked |= ids
            query = f"select rowid, source from sources where id in ({EACH}) or owner in ({EACH})"
            found |= {row: _SOURCE.decode(source) for row, source in self._execute(query, [each(ids)] * 2)}
            sources = list(found.values())
        return list(found.values())

    def settle(self, stamps: dict[str, str]) -> None:
        with self._database:
            self._database.executemany("update files set stamp = ?2 where path = ?1", stamps.items())

    def outcome(self, paths: Collection[str] | None) -> ScanResult:
        """Of these files or of all, with what was skipped in their sessions when those were last read."""
        chosen, values = ("true", []) if paths is None else (f"path in ({EACH})", [each(paths)])
        present = (
            f"node = '' and exists (select 1 from sources where owner = s.id and harness = s.harness and {chosen})"
        )
        (files,) = self._execute(f"select count(*) from files where harness != '' and {chosen}", values).fetchone()
        (sessions,) = self._execute(f"select count(*) from sessions s where listed and {present}", values).fetchone()
        problems = self._execute(f"select path, problem from files where problem != '' and {chosen}", values)
        damage = self._execute(
            f"select skipped from gradings cross join sessions s on pk = session where skipped not null and {present}",
            values,
        )
        skipped = [Skipped(*row) for row in problems] + [one for (some,) in damage for one in _SKIPPED.decode(some)]
        return ScanResult(files, sessions, skipped)
