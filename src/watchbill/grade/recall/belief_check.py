"""Checking a statement against what earlier sessions said and saw."""

import sqlite3
from collections.abc import Iterator
from itertools import islice
from typing import Literal, Unpack

from msgspec import Struct

from watchbill.base.errors import UsageError
from watchbill.grade import prose
from watchbill.grade.evidence.records import Assessment, Check, CheckResult
from watchbill.grade.index.queries import assessment
from watchbill.grade.patterns import lazy
from watchbill.grade.recall.origins import CHOSEN, Chosen, Origin, Selection, age, here, in_period
from watchbill.grade.recall.statements import Stance, keywords, mentions, read_statement, stance
from watchbill.grade.recall.text_index import connect_with_text, matching, phrase, readable, update_text
from watchbill.grade.records import MEANINGS, Filters, ModelNote
from watchbill.grade.scanner.update import Progress

Source = Literal["check", "user", "seen", "agent"]
BeliefVerdict = Literal["supported", "contradicted", "mixed", "no_record_either_way"]

_AUTHORITY: tuple[Source, ...] = ("check", "user", "seen", "agent")
_SOURCES: dict[str, Source] = {"prompt": "user", "reply": "agent", "output": "seen", "error": "seen", "edit": "seen"}
_MAX_STATEMENT = 500
_MAX_CHECKS = 3
_MAX_MENTIONS = 3
_PER_PASSAGE = 4
_MAX_SESSIONS = 200
"""The latest, whose checks are looked at. An older run says nothing of today's code."""
_OF_A_CHECK = lazy(
    r"(?i)(?:all |the )*`?(?P<subject>.+?)`? (?P<result>(?:(?:is|are|do|does|did|still|now|all|not|\w+n['’]t) )*"
    r"(?:pass|fail|green|red|succeed)\w*)\W*"
)
_KINDS = {"tests": "test", "test suite": "test", "suite": "test", "build": "build", "lint": "lint", "ci": "ci"}
_CANDIDATES = "kind != 'command' order by kind not in ('prompt', 'reply'), time desc limit 200"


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
    """By the weight of their source, then newest first. With no record, the latest mentions."""
    repo: str | None
    sessions_searched: int
    model_note: ModelNote | None = None


def beliefs(statement: str, *, limit: int = 10, progress: Progress | None = None, **filters: Unpack[Filters]) -> Belief:
    """It matches words, not meanings, and prefers no record to a guess. In a repo, it looks at that repo's sessions."""
    if len(statement) > _MAX_STATEMENT or not keywords(statement):
        raise UsageError(
            f"That is not a statement of up to {_MAX_STATEMENT} characters.",
            "Give one sentence that names what it is about, such as '`parse_date` accepts time zones'.",
        )
    filters = here(filters)
    with connect_with_text() as database:
        selection = Selection.of(database, filters)
        searched = selection.count(database)
        found = list(islice(_checked(database, statement, selection), _MAX_CHECKS))
        if not found:
            update_text(database, selection, progress)
            found = _weighed([one for one in _said(database, statement, selection) if in_period(one.origin, filters)])
    decided = bool(found) and found[0].stance != "mentions"
    return Belief(
        statement=statement,
        anchors=list(read_statement(statement).anchors),
        verdict=_verdict(found) if decided else "no_record_either_way",
        decided_by=found[0].source if decided else None,
        assertions=found[:limit],
        repo=filters.get("repo"),
        sessions_searched=searched,
    )


def _weighed(found: list[Assertion]) -> list[Assertion]:
    """Each wording once, at its latest."""
    latest: dict[tuple[Source, str], Assertion] = {}
    for one in sorted(found, key=lambda one: age(one.origin)):
        latest.setdefault((one.source, one.text), one)
    sided = [one for one in latest.values() if one.stance != "mentions"]
    return sorted(sided, key=lambda one: _AUTHORITY.index(one.source)) or list(latest.values())[:_MAX_MENTIONS]


def _verdict(assertions: list[Assertion]) -> BeliefVerdict:
    """Code changes. So only the latest check counts, and only a session's last word; and the user may be outdated."""
    first = assertions[0]
    last_words = {one.origin.session_id: one for one in reversed(assertions) if one.source == first.source != "check"}
    seen_since = [one for one in assertions if one.source == "seen" and age(one.origin) < age(first.origin)]
    if any(one.stance != first.stance for one in [*last_words.values(), *seen_since[:1]]):
        return "mixed"
    return "supported" if first.stance == "supports" else "contradicted"


def _said(database: sqlite3.Connection, text: str, selection: Selection) -> Iterator[Assertion]:
    """Code and output are no sentences, so they count only where the statement names something."""
    statement, starts = read_statement(text), [word.lower()[:3] for word in keywords(text)]
    candidates = matching(selection, f"words.rowid as found, kind, path, line, time, {CHOSEN}", _CANDIDATES)
    for body, _, kind, path, line, time, *session in database.execute(
        f"select body, candidates.* from ({candidates}) candidates cross join words on words.rowid = found",
        selection.values | {"query": " AND ".join(map(phrase, keywords(text)))},
    ):
        source, origin = _SOURCES[kind], Chosen(*session).origin(path, line, time)
        if source != "seen":
            sentences = prose.sentences(readable(body))
        else:
            sentences = readable(body).splitlines() if statement.anchors else []
        near = (one for one in sentences if any(start in one.lower() for start in starts) and mentions(statement, one))
        for sentence in (one[:_MAX_STATEMENT].strip() for one in islice(near, _PER_PASSAGE)):
            if (side := stance(statement, sentence)) or (source != "seen" and statement.anchors):
                yield Assertion(side or "mentions", source, prose.clip(sentence, 300), origin)


def _checked(database: sqlite3.Connection, statement: str, selection: Selection) -> Iterator[Assertion]:
    """For "the tests pass" or "make lint fails": what the runs showed, newest first, whatever was said of them."""
    if not (claim := _OF_A_CHECK.fullmatch(statement.strip())):
        return
    subject, denied = claim["subject"].lower(), read_statement(claim["result"]).negative
    for session in selection.latest(database, _MAX_SESSIONS):
        found = assessment(database, session.pk)
        if check := _deciding_check(found, subject):
            at, known = check.receipt, check.current and check.result != "unknown"
            side: Stance = "supports" if (check.result == "failed") == denied else "contradicts"
            text = f"`{check.command}`: {check.result}" + ("" if check.current else ", before later changes")
            yield Assertion(side if known else "mentions", "check", text, session.origin(at.path, at.line, at.time))
        elif _KINDS.get(subject) == "test" and found.receipts:
            at = found.receipts[0]
            text = f"The session ended {found.verdict}: {MEANINGS[found.verdict]}" + ", in part" * found.partial
            yield Assertion("mentions", "check", text, session.origin(at.path, at.line, at.time))


def _deciding_check(found: Assessment, subject: str) -> Check | None:
    """One test that passes says nothing of "the tests" while another fails, or where it was weakened."""
    if (kind := _KINDS.get(subject)) == "test":
        result: CheckResult = "passed" if found.verdict == "passed" else "failed"
        deciding = found.receipts[:1] if found.verdict in ("passed", "failed") and not found.partial else []
        return next((Check(prose.clip(at.command, 200), "test", result, at) for at in deciding), None)
    if kind:
        return next((check for check in reversed(found.checks) if check.kind == kind), None)
    return next(
        (check for check in reversed(found.checks) if f" {check.command.lower()}".endswith(f" {subject}")), None
    )
