"""The questions that were asked in sessions, by the user or by the agent, and what came of them."""

import sqlite3
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Literal, Unpack

from msgspec import Struct

from watchbill.grade import prose
from watchbill.grade.events import Place
from watchbill.grade.patterns import lazy
from watchbill.grade.recall.asking import questions_in
from watchbill.grade.recall.origins import Chosen, Origin, Selection, age, in_period
from watchbill.grade.recall.passages import Passage
from watchbill.grade.recall.statements import topic
from watchbill.grade.recall.text_index import UNREAD, connect_with_text, readable, update_text
from watchbill.grade.records import Filters, ModelNote
from watchbill.grade.scanner.update import Progress

Status = Literal["answered", "flagged_back_to_user", "no_reply_yet"]

_Outcome = tuple[Status, str | None, int | None]
"""With the answer, and its line."""
_Told = tuple[list[str], Passage]

_MAX_SENTENCES = 30
_QUESTION_LIMIT = 240
_ANSWER_LIMIT = 300
_FILLER = lazy(
    r"(?i)\b(?:let me|let['’]s|I['’]ll|I will|I need to|I['’]m (?:now |also |just )?\w+ing|I am \w+ing)\b"
    r"|^\W*(?:on it|one moment|sure|ok(?:ay)?|(?:good|great) (?:question|point|catch|idea|thinking)|perfect|great"
    r"|excellent|done|summary|I see|now I (?:have|see|understand) .*|here['’]s (?:a summary|what|the) .*:)\W*$"
    r"|^(?:now )?(?:checking|looking|running|reading)\b|^now .*:$"
)
_DIRECT = lazy(r"(?i)(?:yes|no|nope|yep|not (?:yet|quite|really)|because)\b[,.!:— ]")


class Ask(Struct, kw_only=True):
    question: str
    """All the questions of one message."""
    asked_by: Literal["user", "agent"]
    status: Status
    """`flagged_back_to_user`: the agent is waiting for the user, with its own question or with one in return."""
    answer: str | None
    answer_line: int | None
    origin: Origin
    model_note: ModelNote | None = None


def asks(
    session_id: str | None = None,
    *,
    unanswered: bool = False,
    limit: int = 20,
    progress: Progress | None = None,
    **filters: Unpack[Filters],
) -> list[Ask]:
    """The questions of one session, or of the latest ones, newest first. Older sessions are read only if need be."""
    found: dict[object, Ask] = {}
    kept: list[Ask] = []

    def is_wanted(ask: Ask) -> bool:
        # A resumed session repeats its history, and comes first here: it knows more of what followed.
        is_new = found.setdefault((ask.origin.time or ask.origin, ask.question), ask) is ask
        return is_new and not (unanswered and ask.status == "answered") and in_period(ask.origin, filters)

    with connect_with_text() as database:
        selection = Selection.of(database, filters, session_id)
        asking = selection.where(f"({UNREAD} or pk in (select session from readings where asks))")
        sessions, count = asking.latest(database), 4
        while sessions and len(kept) < limit:
            update_text(
                database, selection.where(f"pk in ({', '.join(str(one.pk) for one in sessions[:count])})"), progress
            )
            for session in sessions[:count]:
                kept += islice(filter(is_wanted, _asks_in(session, _conversation(database, session))), limit)
            sessions, count = sessions[count:], 2 * count
    return sorted(kept, key=lambda ask: age(ask.origin))[:limit]


def _conversation(database: sqlite3.Connection, session: Chosen) -> list[Passage]:
    rows = database.execute(
        "select kind, closing, body, path, line, time from passages p join words on words.rowid = p.rowid"
        " join texts on number = of_text where (id, harness, node) = (?, ?, ?) and kind in ('prompt', 'reply')"
        " order by position",
        [session.id, session.harness, session.node],
    )
    return [Passage(kind, Place(*place), readable(body), closing) for kind, closing, body, *place in rows]


def _asks_in(session: Chosen, messages: list[Passage]) -> Iterator[Ask]:
    """The newest first, so that a long session is judged only as far back as is needed."""
    turns: list[list[Passage]] = []
    for message in messages:
        if message.kind == "prompt" or not turns:
            turns.append([])
        turns[-1].append(message)
    by_time = sorted(pairwise([*turns, []]), key=lambda pair: pair[0][0].at.time)
    for turn, following in reversed(by_time):
        for message in reversed(turn):
            by_user = message.kind == "prompt"
            questions = questions_in(message, is_last=message is messages[-1])
            if question := prose.clip(" ".join(questions), _QUESTION_LIMIT):
                status, answer, line = _outcome(question, turn, following) if by_user else _users_word(following)
                yield Ask(
                    question=question,
                    asked_by="user" if by_user else "agent",
                    status=status,
                    answer=answer and prose.clip(answer, _ANSWER_LIMIT),
                    answer_line=line,
                    origin=session.origin(message.at.path, message.at.line, message.at.time),
                )


def _users_word(following: list[Passage]) -> _Outcome:
    return ("answered", following[0].text, following[0].at.line) if following else ("flagged_back_to_user", None, None)


def _outcome(question: str, turn: list[Passage], following: list[Passage]) -> _Outcome:
    """A straight yes or no; else what takes up the question's words; else the closing message; else any substance.

    A turn that was cut short may have its answer in the next, which counts only if it takes up those words.
    """
    told = _told(turn)
    direct = [(said, reply) for said, reply in told[:1] if _DIRECT.match(said[0] + " ")]
    closing = [(said, reply) for said, reply in told if reply.closing]
    later = [] if closing else _on_topic(question, _told(following))
    for said, reply in direct + _on_topic(question, told) + closing + later + told:
        return "flagged_back_to_user" if prose.is_question(said[0]) else "answered", " ".join(said), reply.at.line
    return "no_reply_yet", None, None


def _told(turn: list[Passage]) -> list[_Told]:
    """Each reply's sentences, without those that only announce work or fill a pause."""
    told = []
    for reply in (message for message in turn if message.kind == "reply"):
        said = prose.sentences(reply.text)
        substance = [sentence for sentence in said if not _FILLER.search(sentence)]
        if reply.closing:
            told.append((substance or said or [reply.text], reply))
        elif len(" ".join(substance)) >= 20 or (substance and _DIRECT.match(substance[0] + " ")):
            told.append((substance, reply))
    return told


def _on_topic(question: str, told: list[_Told]) -> list[_Told]:
    """From the sentence on that shares most with the question. A reply's opening needs less to win than its middle."""
    asked = topic(question)
    scored = [
        (len(asked & topic(sentence)) - min(number, 2) * 0.6, said[number:], reply)
        for said, reply in told
        for number, sentence in enumerate(said[:_MAX_SENTENCES])
        if not prose.is_question(sentence)
    ]
    best = max(scored, key=lambda candidate: (candidate[0], candidate[2].closing), default=None)
    return [best[1:]] if best and best[0] > 1.5 else []
