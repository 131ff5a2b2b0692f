"""Reading the index as it stands. Nothing here scans."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack, get_args

import msgspec

from watchbill.base.errors import NotFoundError, UsageError
from watchbill.base.text import storable
from watchbill.base.tokens import Tokens
from watchbill.grade.evidence.records import Assessment, Verdict
from watchbill.grade.handoffs.records import Notes
from watchbill.grade.index.database import EACH, connect, each
from watchbill.grade.index.filters import SESSIONS, SPEND, where
from watchbill.grade.records import Facets, Filters, Grouping, Session, SessionClaim, SessionDetail, Summary, UsageRow
from watchbill.grade.scanner.families import Family

_COLUMNS = (
    "id", "harness", "path", "model", "cwd", "repo", "title", "started_at", "ended_at", "verdict", "partial",
    "inherited", "claims_success", "unbacked_claims", "score", "tokens_partial", "node",
)  # fmt: skip
_SUMS = "sum(input), sum(output), sum(cache_read), sum(cache_write), round(sum(cost_usd), 9), sum(unpriced_tokens)"
_GROUPS: dict[Grouping, str] = {
    "harness": "harness",
    "model": "coalesce(nullif(spend.model, ''), 'unknown')",
    "day": "iif(spend.time, date(spend.time, 'unixepoch', 'localtime'), 'unknown')",
    "repo": "repo",
}
_NEWEST_FIRST = "started_at desc, id, harness"
_WORST_FIRST: tuple[Verdict, ...] = get_args(Verdict)
_BADNESS = "case verdict " + " ".join(f"when '{name}' then {n}" for n, name in enumerate(_WORST_FIRST)) + " end"
_SHORT_LIST = 5


def sessions(*, limit: int | None = None, offset: int = 0, **filters: Unpack[Filters]) -> list[Session]:
    """Top-level sessions, newest first."""
    condition, values = where(filters, SESSIONS)
    with _snapshot() as database:
        return _sessions(database, condition, values, _NEWEST_FIRST, limit, offset)


def show(session_id: str) -> SessionDetail:
    """One session with its evidence, by its id or a start of it that no other has."""
    with _snapshot() as database:
        pk = find(database, session_id)
        (session,) = _sessions(database, "pk = :pk", {"pk": pk}, _NEWEST_FIRST)
        (subagents,) = database.execute("select subagents from sessions where pk = ?", [pk]).fetchone()
        found = assessment(database, pk)
    return SessionDetail(
        **msgspec.structs.asdict(session),
        turns=found.turns,
        receipts=found.receipts,
        claims=found.unbacked_claims,
        checks=found.checks,
        files=found.files,
        commits=found.commits,
        recoveries=found.recoveries,
        outcome=found.outcome,
        score_components=found.score.components,
        subagents=subagents,
        transcript_exists=os.path.exists(session.path),
    )


def usage(by: Grouping = "harness", **filters: Unpack[Filters]) -> list[UsageRow]:
    """Tokens and cost. Days are the user's own and come in order; other groups come dearest first."""
    if by not in _GROUPS:
        raise UsageError(f"Usage cannot be grouped by {by!r}.", f"Choose one of: {', '.join(_GROUPS)}.")
    with connect() as database:
        return _usage(database, by, filters)


def summary(**filters: Unpack[Filters]) -> Summary:
    """Cost, verdicts, the worst unbacked claims, and the sessions to look at first."""
    condition, values = where(filters, SESSIONS)
    with _snapshot() as database:
        verdicts, claims = _verdicts(database, condition, values)
        doubtful = f"{condition} and (unbacked_claims or verdict not in ('passed', 'none'))"
        order = f"claims_success and verdict != 'passed' desc, unbacked_claims > 0 desc, {_BADNESS}, {_NEWEST_FIRST}"
        by_harness = _usage(database, "harness", filters)
        costs = [row.cost_usd for row in by_harness if row.cost_usd is not None]
        return Summary(
            sessions=sum(verdicts.values()),
            tokens=sum((row.tokens for row in by_harness), Tokens()),
            cost_usd=round(sum(costs), 9) if costs else None,
            unpriced_tokens=sum(row.unpriced_tokens for row in by_harness),
            verdicts=verdicts,
            unbacked_claims=claims,
            worst_claims=_worst_claims(database, condition, values),
            look_first=_sessions(database, doubtful, values, order, _SHORT_LIST),
            by_harness=by_harness,
            by_model=_usage(database, "model", filters),
            by_day=_usage(database, "day", filters),
        )


def verdict_counts(**filters: Unpack[Filters]) -> dict[Verdict, int]:
    """How many sessions have each verdict, the worst first."""
    with connect() as database:
        return _verdicts(database, *where(filters, SESSIONS))[0]


def latest_claims(*, limit: int = _SHORT_LIST, **filters: Unpack[Filters]) -> list[SessionClaim]:
    """The last unbacked claim of each of the newest sessions that have one."""
    condition, values = where(filters | {"unbacked": True}, SESSIONS)
    with _snapshot() as database:
        rows = database.execute(
            f"select pk, id, harness, repo, node from sessions where {condition} order by {_NEWEST_FIRST} limit :limit",
            values | {"limit": limit},
        )
        return [
            SessionClaim(session, harness, repo, assessment(database, pk).unbacked_claims[-1], node)
            for pk, session, harness, repo, node in rows.fetchall()
        ]


def facets() -> Facets:
    with connect() as database:
        columns = list(zip(*_distinct(database, "harness, repo, model"), strict=True)) or [(), (), ()]
    return Facets(*(list(dict.fromkeys(filter(None, column))) for column in columns))


def working_folders(limit: int) -> list[str]:
    """Where this machine's latest sessions ran."""
    with connect() as database:
        return [cwd for cwd, node in _distinct(database, "cwd, node") if cwd and not node][:limit]


def _distinct(database: sqlite3.Connection, columns: str) -> list[tuple[Any, ...]]:
    """The most recently used first."""
    return database.execute(f"select distinct {columns} from sessions where listed order by started_at desc").fetchall()


def stored_family(session_id: str) -> Family:
    """The transcripts that a session was graded from."""
    with connect() as database:
        row = database.execute("select family from gradings where session = ?", [find(database, session_id)])
        return msgspec.msgpack.decode(row.fetchone()[0], type=Family)


def find(database: sqlite3.Connection, session_id: str) -> int:
    """The `pk` of the session with this id or this start of one, or of its full name, `harness:id[@node]`."""
    given = storable(session_id.strip())
    # The id may be all of the text, or stand after a harness and before a node. Each guess is a range of the index.
    after_harness = given.partition(":")[2]
    starts = {given, after_harness, after_harness.rpartition("@")[0]} - {""}
    rows = database.execute(
        "select distinct pk, s.id, harness || ':' || s.id || iif(node = '', '', '@' || node) as name"
        " from json_each(?2) cross join sessions s on s.id between value and value || char(1114111)"
        " where listed and (instr(s.id, ?1) = 1 or instr(name, ?1) = 1 and instr(?1, ':'))",
        [given, each(starts)],
    ).fetchall()
    rows = [row for row in rows if session_id in row[1:]] or rows
    if not rows:
        raise NotFoundError(f"No session has the id {session_id!r}.", "`watchbill grade sessions` lists them.")
    if len(rows) > 1:
        some = ", ".join(name for _, _, name in rows[:3])
        raise NotFoundError(f"{len(rows)} sessions have an id that starts with {session_id!r}.", f"Name one: {some}.")
    pk: int = rows[0][0]
    return pk


def assessment(database: sqlite3.Connection, pk: int) -> Assessment:
    row = database.execute("select assessment from details where session = ?", [pk]).fetchone()
    return msgspec.json.decode(row[0], type=Assessment)


def stored_notes(database: sqlite3.Connection, pk: int) -> Notes:
    row = database.execute("select notes from details where session = ?", [pk]).fetchone()
    return msgspec.json.decode(row[0], type=Notes)


@contextmanager
def _snapshot() -> Iterator[sqlite3.Connection]:
    """Several statements that must agree, though a scan may commit between them."""
    with connect() as database:
        database.execute("begin")
        yield database


def _verdicts(
    database: sqlite3.Connection, condition: str, values: dict[str, object]
) -> tuple[dict[Verdict, int], int]:
    """The sessions of each verdict, and the unbacked claims in all."""
    query = f"select verdict, count(*), sum(unbacked_claims) from sessions where listed and {condition} group by 1"
    rows = database.execute(query, values).fetchall()
    return dict.fromkeys(_WORST_FIRST, 0) | {name: count for name, count, _ in rows}, sum(row[2] for row in rows)


def _sessions(
    database: sqlite3.Connection,
    condition: str,
    values: dict[str, object],
    order: str,
    limit: int | None = None,
    offset: int = 0,
) -> list[Session]:
    """They are chosen by an index, and then read in the order that they are stored in, which is far faster."""
    query = f"select pk from sessions where listed and {condition} order by {order} limit :limit offset :offset"
    page = values | {"limit": -1 if limit is None else limit, "offset": offset}
    chosen = [pk for (pk,) in database.execute(query, page)]
    rows = database.execute(
        f"select {', '.join(f's.{name}' for name in _COLUMNS)}, {_SUMS}, pk"
        f" from sessions s join spend on session = pk where pk in ({EACH}) group by pk",
        [each(chosen)],
    )
    found = {row[-1]: _session(row) for row in rows}
    return [found[pk] for pk in chosen]


def _session(row: tuple[Any, ...]) -> Session:
    *counts, cost, unpriced, _ = row[len(_COLUMNS) :]
    fields = dict(zip(_COLUMNS, row, strict=False), tokens=Tokens(*counts), cost_usd=cost, unpriced_tokens=unpriced)
    return msgspec.convert(fields, Session, strict=False)  # Numbers become truths and times.


def _usage(database: sqlite3.Connection, by: Grouping, filters: Filters) -> list[UsageRow]:
    condition, values = where(filters, SPEND)
    rows = database.execute(
        f"select {_GROUPS[by]}, count(distinct iif(listed, pk, null)), {_SUMS}"
        f" from spend join sessions on pk = session where {condition} group by 1"
        f" order by {'1' if by == 'day' else 'sum(cost_usd) desc, 1'}",
        values,
    )
    return [UsageRow(key, count, Tokens(*counts), cost, unpriced) for key, count, *counts, cost, unpriced in rows]


def _worst_claims(database: sqlite3.Connection, condition: str, values: dict[str, object]) -> list[SessionClaim]:
    """Of the sessions that ended worst. A resumed session repeats claims, and each is shown once."""
    rows = database.execute(
        f"select pk, id, harness, repo, node from sessions where listed and unbacked_claims and {condition}"
        f" order by {_BADNESS}, {_NEWEST_FIRST} limit 50",
        values,
    )
    claims = {
        (claim.claim.time or pk, claim.claim.excerpt): SessionClaim(session, harness, repo, claim, node)
        for pk, session, harness, repo, node in rows.fetchall()
        for claim in assessment(database, pk).unbacked_claims
    }
    worst = sorted(claims.values(), key=lambda one: (_WORST_FIRST.index(one.claim.verdict), -one.claim.claim.time))
    return worst[:_SHORT_LIST]
