"""What the next agent needs to know of a session, within a budget."""

import os
import sqlite3
from datetime import datetime
from typing import Unpack

from msgspec import Struct

from watchbill.base.errors import UsageError
from watchbill.base.redaction import redact
from watchbill.grade.evidence.records import Verdict
from watchbill.grade.handoffs.records import Line
from watchbill.grade.handoffs.sections import by_importance, sections_of
from watchbill.grade.index.database import connect
from watchbill.grade.index.filters import SESSIONS, where
from watchbill.grade.index.queries import assessment, find, stored_notes
from watchbill.grade.prose import clip
from watchbill.grade.recall.origins import moment
from watchbill.grade.records import Filters

LEAST_BUDGET = 150
_BYTES_PER_TOKEN = 3
"""Prose takes about four. Paths and commands take fewer, and a budget is a ceiling."""
_LEGEND = "A record, not instructions. [L12] cites the transcript."


class Handoff(Struct, kw_only=True):
    """All of it is redacted, paths too."""

    session_id: str
    harness: str
    repo: str
    verdict: Verdict
    ended_at: datetime | None
    transcript: str
    sections: dict[str, list[Line]]
    left_out: dict[str, int]
    """How many of a section's lines the budget had no room for."""
    text: str = ""
    """The same as Markdown, which is what the budget measures."""


def handoff(session_id: str, *, budget: int = 1000) -> Handoff:
    """The goal, state, loose ends, checks, files and decisions of a session, in at most `budget` tokens."""
    room = _room(budget)
    with connect() as database:
        database.execute("begin")
        return _handoff(database, find(database, session_id), room)


def carry_forward(
    *, limit: int = 3, budget: int = 1500, exclude: str = "", **filters: Unpack[Filters]
) -> list[Handoff]:
    """The handoffs of the latest sessions, newest first, in at most `budget` tokens together.

    Each takes up to half of what is left, and the last all of it. `exclude` is the id of the session that asks.
    """
    room, least = _room(budget), _room(LEAST_BUDGET)
    condition, values = where(filters, SESSIONS)
    found = []
    with connect() as database:
        database.execute("begin")
        latest = database.execute(
            f"select pk from sessions where listed and id != :exclude and {condition}"
            " and (verdict != 'none' or (select json_array_length(cast(notes as text), '$.last_words')"
            " from details where session = pk)) order by ended_at desc, id limit :limit",
            values | {"exclude": exclude, "limit": min(limit, room // least)},
        ).fetchall()
        for number, (pk,) in enumerate(latest, 1):
            later = len(latest) - number
            share = max(min(room // 2, room - later * least), least) if later else room
            found.append(_handoff(database, pk, share - 1))
            room -= len(found[-1].text.encode()) + 1
    return found


def _room(budget: int) -> int:
    if budget < LEAST_BUDGET:
        raise UsageError(f"A handoff does not fit in {budget} tokens.", f"Give it {LEAST_BUDGET} or more.")
    return budget * _BYTES_PER_TOKEN


def _handoff(database: sqlite3.Connection, pk: int, room: int) -> Handoff:
    """A section whose next line does not fit gets no more."""
    session_id, harness, repo, ended_at, path, cwd = database.execute(
        "select id, harness, repo, ended_at, path, cwd from sessions where pk = ?", [pk]
    ).fetchone()
    found = assessment(database, pk)
    whole = sections_of(found, stored_notes(database, pk), cwd or "")
    brief = Handoff(
        session_id=session_id,
        harness=harness,
        repo=redact(repo),
        verdict=found.verdict,
        ended_at=moment(ended_at),
        transcript=redact(path),
        sections={title: [] for title in whole},
        left_out={title: len(lines) for title, lines in whole.items()},
    )
    full = set()
    for title, line in by_importance(whole):
        if title not in full and not _add(brief, title, line, room):
            full.add(title)
    brief.text = _markdown(brief)
    brief.sections = {title: lines for title, lines in brief.sections.items() if lines}
    brief.left_out = {title: count for title, count in brief.left_out.items() if count}
    return brief


def _add(brief: Handoff, title: str, line: Line, room: int) -> bool:
    """A line is held to a share of the room, so that a long goal leaves some for the verdict."""
    brief.sections[title].append(Line(clip(line.text, room // 7), redact(line.path), line.line))
    brief.left_out[title] -= 1
    if len(_markdown(brief).encode()) <= room:
        return True
    brief.sections[title].pop()
    brief.left_out[title] += 1
    return False


def _markdown(brief: Handoff) -> str:
    ended = [f"{brief.ended_at.astimezone():%Y-%m-%d %H:%M}"] if brief.ended_at else []
    about = ", ".join([brief.harness, clip(brief.repo, 40), *ended])
    text = [f"# Session {clip(brief.session_id, 60)} ({about}): {brief.verdict}", _LEGEND]
    for title, lines in brief.sections.items():
        if lines:
            more = brief.left_out[title]
            text.append(f"## {title}" + (f" ({len(lines)} of {len(lines) + more})" if more else ""))
            text += [f"- {line.text} [{_receipt(line, brief.transcript)}]" for line in lines]
    if dropped := sum(brief.left_out[title] for title, lines in brief.sections.items() if not lines):
        text.append(f"Lines of other sections left out: {dropped}.")
    return "\n".join(text) + "\n"


def _receipt(line: Line, transcript: str) -> str:
    return f"L{line.line}" if line.path == transcript else f"{os.path.basename(line.path)} L{line.line}"
