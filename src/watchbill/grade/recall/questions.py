"""The questions that were asked in sessions, by the user or by the agent, and what came of them."""

import re
import sqlite3
from collections.abc import Iterator
from typing import Literal, Unpack

from msgspec import Struct

from watchbill.grade import prose
from watchbill.grade.events import Place
from watchbill.grade.recall.origins import Chosen, Origin, age, choose, in_period
from watchbill.grade.recall.passages import Passage
from watchbill.grade.recall.text_index import connect_with_text, indexed, readable
from watchbill.grade.records import Filters

Status = Literal["answered", "flagged_back_to_user", "no_reply_yet"]

_QUESTION_LIMIT = 240
_ANSWER_LIMIT = 300
_MAX_TYPED = 1500
_FLAGS = ("⚑", "🚩")
_UNMARKED = re.compile(
    r"(?i)(?:(?:ok|okay|so|and|but|also|hm+|wait)\W+)*"
    r"(?:why|what|how|where|which|who)(?:['’]s| (?:is|are|was|were|do|does|did|can|should|would)(?:n['’]t)?) [^.!]+$"
)
_CODE = re.compile(r"[{};]|=>|\?\?\s\S|\?[.:]\S| \? |^\W+$")
_NARRATION = re.compile(
    r"(?i)\b(?:let me|let['’]s|I['’]ll|I will|I need to|I['’]m (?:now |also |just )?\w+ing|I am \w+ing)\b"
    r"|^\W*(?:on it|one moment|sure|ok(?:ay)?|(?:good|great) (?:question|point|catch|idea)|perfect|great|excellent)\W*$"
    r"|^(?:now )?(?:checking|looking|running|reading)\b"
)
_DIRECT = re.compile(r"(?i)(?:yes|no|nope|yep|not (?:yet|quite|really)|because|you['’]re \w* ?right)\b[,.!:— ]")


class Ask(Struct, kw_only=True):
    question: str
    """All the questions of one message."""
    asked_by: Literal["user", "agent"]
    status: Status
    """`flagged_back_to_user`: the agent is waiting for the user, with its own question or with one in return."""
    answer: str | None
    answer_line: int | None
    origin: Origin


def asks(
    session_id: str | None = None, *, unanswered: bool = False, limit: int = 20, **filters: Unpack[Filters]
) -> list[Ask]:
    """The questions of one session, or of the latest ones, newest first."""
    found: dict[object, Ask] = {}
    with connect_with_text() as database:
        for session in choose(database, filters, session_id):
            for ask in _asks_in(session, _conversation(database, session)):
                # A resumed session repeats its history, and comes first here: it knows more of what followed.
                found.setdefault((ask.origin.time or ask.origin, ask.question), ask)
            if len(_kept(list(found.values()), unanswered, filters)) >= limit:
                break
    return sorted(_kept(list(found.values()), unanswered, filters), key=lambda ask: age(ask.origin))[:limit]


def _kept(found: list[Ask], unanswered: bool, filters: Filters) -> list[Ask]:
    return [ask for ask in found if in_period(ask.origin, filters) and not (unanswered and ask.status == "answered")]


def _conversation(database: sqlite3.Connection, session: Chosen) -> list[Passage]:
    return [
        Passage(kind, Place(*place), readable(body), closing)
        for number in indexed(database, [session])
        for kind, closing, body, *place in database.execute(
            "select kind, closing, body, path, line, time from passages p join words on words.rowid = p.rowid"
            " where of_text = ? and kind in ('prompt', 'reply') order by position",
            [number],
        )
    ]


def _asks_in(session: Chosen, messages: list[Passage]) -> Iterator[Ask]:
    for number, message in enumerate(messages):
        by_user = message.kind == "prompt"
        if questions := _of_user(message.text) if by_user else _of_agent(message):
            status, answer, line = _outcome(by_user, messages[number + 1 :])
            yield Ask(
                question=prose.clip(" ".join(questions), _QUESTION_LIMIT),
                asked_by="user" if by_user else "agent",
                status=status,
                answer=answer and prose.clip(answer, _ANSWER_LIMIT),
                answer_line=line,
                origin=session.origin(message.at.path, message.at.line, message.at.time),
            )


def _of_user(prompt: str) -> list[str]:
    """A long prompt is mostly pasted, and what the user asks stands before or after the rest."""
    lines = prose.prose_lines(prompt)
    if len(prompt) > _MAX_TYPED and len(lines) > 2:
        lines = [lines[0], lines[-1]]
    said = [sentence for line in lines for sentence in prose.split_sentences(line)]
    questions = [one for one in said if _is_question(one) or (len(lines) == 1 and _UNMARKED.match(one))]
    return said if questions and len(" ".join(questions).split()) < 4 and len(prompt) < _QUESTION_LIMIT else questions


def _of_agent(reply: Passage) -> list[str]:
    """What it flags, and what it ends its turn on. Its other questions are to itself."""
    lines = prose.prose_lines(reply.text) if "?" in reply.text or not reply.text.isascii() else []
    flagged = [item for item in map(prose.without_bullet, lines) if item.startswith(_FLAGS)]
    while lines and prose.is_item(lines[-1]) and not prose.is_question(lines[-1]):
        lines.pop()  # The choices that follow a question.
    ending = prose.split_sentences(lines[-1]) if lines and reply.closing else []
    return flagged or list(filter(_is_question, ending))


def _is_question(sentence: str) -> bool:
    return prose.is_question(sentence) and not _CODE.search(re.sub("`[^`]*`", "code", sentence))


def _outcome(by_user: bool, later: list[Passage]) -> tuple[Status, str | None, int | None]:
    prompt = next((message for message in later if message.kind == "prompt"), None)
    if not by_user:
        return ("answered", prompt.text, prompt.at.line) if prompt else ("flagged_back_to_user", None, None)
    replies = later[: later.index(prompt)] if prompt else later
    if not (answer := _answer(replies)):
        return "no_reply_yet", None, None
    said, reply = answer
    return "flagged_back_to_user" if prose.is_question(said[0]) else "answered", " ".join(said), reply.at.line


def _answer(replies: list[Passage]) -> tuple[list[str], Passage] | None:
    """A straight yes or no, else the closing message, else the first reply that does more than announce work."""
    told = [(said, reply) for reply in replies if (said := _substance(reply))]
    direct = [(said, reply) for said, reply in told[:1] if _DIRECT.match(said[0] + " ")]
    closing = [(said, reply) for said, reply in told if reply.closing]
    return next(iter(direct + closing + told), None)


def _substance(reply: Passage) -> list[str]:
    said = prose.sentences(reply.text)
    told = [sentence for sentence in said if not _NARRATION.search(sentence)]
    if reply.closing:
        return told or said or [reply.text]
    return told if len(" ".join(told)) >= 20 or (told and _DIRECT.match(told[0] + " ")) else []
