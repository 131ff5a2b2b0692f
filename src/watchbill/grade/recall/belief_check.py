"""Checking a statement against what earlier sessions said and saw."""

import sqlite3
from collections.abc import Iterator
from typing import Literal, Unpack

from msgspec import Struct
from msgspec.json import encode

from watchbill.base.errors import UsageError
from watchbill.grade import prose
from watchbill.grade.index.queries import assessment
from watchbill.grade.recall.origins import Chosen, Origin, age, choose, in_period
from watchbill.grade.recall.statements import Stance, Statement, mentions, read_statement, stance
from watchbill.grade.recall.text_index import connect_with_text, indexed, phrase, readable
from watchbill.grade.records import Filters
from watchbill.grade.scanner.update import Progress

Source = Literal["check", "user", "seen", "agent"]
BeliefVerdict = Literal["supported", "contradicted", "mixed", "no_record_either_way"]

_AUTHORITY: tuple[Source, ...] = ("check", "user", "seen", "agent")
_SOURCES: dict[str, Source] = {"prompt": "user", "reply": "agent", "output": "seen", "error": "seen", "edit": "seen"}
_MAX_STATEMENT = 500
_MAX_PASSAGES = 400
_MAX_CHECKS = 5
_CANDIDATES = f"""
    select of_text, kind, path, line, time, body from (
        select words.rowid as found, passages.* from words cross join passages on passages.rowid = words.rowid
        where words match :query and of_text in (select value from json_each(:texts)) and kind != 'command'
        order by kind not in ('prompt', 'reply'), time desc limit {_MAX_PASSAGES}
    ) cross join words on words.rowid = found
"""


class Assertion(Struct):
    stance: Stance | Literal["mentions"]
    source: Source
    """A test, build or lint that ran; the user; a command's output or an edit; or the agent's own word."""
    text: str
    origin: Origin


class Belief(Struct, kw_only=True):
    statement: str
    anchors: list[str]
    verdict: BeliefVerdict
    decided_by: Source | None
    """The weightiest source that has a say: a check, then the user, then what was seen, then an agent."""
    assertions: list[Assertion]
    """Those that decide first, each group newest first. With no record, the latest mentions of the anchors."""
    sessions_searched: int


def beliefs(statement: str, *, limit: int = 10, progress: Progress | None = None, **filters: Unpack[Filters]) -> Belief:
    """It matches words, not meanings, and prefers no record to a guess."""
    read = read_statement(statement[:_MAX_STATEMENT])
    if len(statement) > _MAX_STATEMENT or not read.keywords:
        raise UsageError(
            f"That is not a statement of up to {_MAX_STATEMENT} characters.",
            "Give one sentence that names what it is about, such as '`parse_date` accepts time zones'.",
        )
    with connect_with_text() as database:
        sessions = choose(database, filters)
        found = [
            *_checked(database, statement, sessions),
            *_said(database, read, indexed(database, sessions, progress)),
        ]
    found = sorted((one for one in found if in_period(one.origin, filters)), key=lambda one: age(one.origin))
    found = list({(one.source, one.text): one for one in reversed(found)}.values())[::-1]
    taking_sides = sorted(
        (one for one in found if one.stance != "mentions"),
        key=lambda one: (_AUTHORITY.index(one.source), age(one.origin)),
    )
    return Belief(
        statement=statement,
        anchors=list(read.anchors),
        verdict=_verdict(taking_sides),
        decided_by=taking_sides[0].source if taking_sides else None,
        assertions=(taking_sides or found[:3])[:limit],
        sessions_searched=len(sessions),
    )


def _verdict(assertions: list[Assertion]) -> BeliefVerdict:
    """Of checks, the latest alone counts: code changes, so older results are history rather than dissent."""
    if not assertions:
        return "no_record_either_way"
    first = assertions[0]
    peers = [] if first.source == "check" else [one for one in assertions if one.source == first.source]
    if any(one.stance != first.stance for one in peers):
        return "mixed"
    return "supported" if first.stance == "supports" else "contradicted"


def _said(database: sqlite3.Connection, statement: Statement, texts: dict[int, Chosen]) -> Iterator[Assertion]:
    query = " AND ".join(phrase(word) + ("" if statement.anchors else "*") for word in statement.keywords)
    for number, kind, *place, body in database.execute(
        _CANDIDATES, {"query": query, "texts": encode(list(texts)).decode()}
    ):
        source, text = _SOURCES[kind], readable(body)
        if source != "seen" or statement.anchors:
            for sentence in text.splitlines() if source == "seen" else prose.sentences(text):
                side = stance(statement, sentence[:_MAX_STATEMENT])
                if side or (source != "seen" and statement.anchors and mentions(statement, sentence)):
                    yield Assertion(side or "mentions", source, prose.clip(sentence, 300), texts[number].origin(*place))


def _checked(database: sqlite3.Connection, statement: str, sessions: list[Chosen]) -> Iterator[Assertion]:
    """For "the tests pass" or "`make lint` fails", what the runs themselves showed, even behind a pipe."""
    said = read_statement(statement)
    kinds = {"test", "build", "lint", "ci"} & said.terms
    if "pass" not in said.terms or said.terms - kinds - {"pass", "suit"}:
        return
    count = 0
    for session in sessions:
        found = assessment(database, session.pk)
        named = [check for check in found.checks if said.anchors and mentions(said, check.command)]
        general = [check for check in found.checks if not said.anchors and check.kind in kinds]
        if "test" in kinds and general:
            general = [check for check in general if check.result == found.verdict]
        for check in [check for check in named + general if check.result != "unknown" and check.current][-1:]:
            side: Stance = "supports" if (check.result == "failed") == said.negative else "contradicts"
            at = check.receipt
            yield Assertion(
                side, "check", f"`{check.command}` {check.result}", session.origin(at.path, at.line, at.time)
            )
            if (count := count + 1) == _MAX_CHECKS:
                return
