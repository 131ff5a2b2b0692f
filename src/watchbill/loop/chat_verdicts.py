"""The grader's verdicts on a chat's turns."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from watchbill import grade
from watchbill.agents import AssistantMessage, Entry, UserMessage
from watchbill.base.errors import WatchbillError

_CLOCK_SLACK_SECONDS = 0.001


class TurnVerdict(NamedTuple):
    session_name: str
    turn: "grade.Turn"
    claims: list["grade.UnbackedClaim"]


def turn_verdicts(session_id: UUID, entries: Sequence[Entry]) -> dict[UUID, TurnVerdict]:
    """By turn, from the index as it stands. A turn whose last answer the index has yet to see has none."""
    try:
        session = grade.show(f"watchbill:{session_id}")
    except WatchbillError:  # Not graded yet, or the index is damaged, which must not stop a chat.
        return {}
    graded_until = session.ended_at.timestamp() + _CLOCK_SLACK_SECONDS if session.ended_at else 0
    by_seq = {turn.line - 1: turn for turn in session.turns}  # A transcript's first line is its header.
    verdicts = {}
    for entry in entries:
        if isinstance(entry.message, UserMessage) and (turn := by_seq.get(entry.seq)):
            claims = [claim for claim in session.claims if claim.turn == turn.number]
            verdicts[entry.turn] = TurnVerdict(session.name, turn, claims)
        elif isinstance(entry.message, AssistantMessage) and entry.time.timestamp() > graded_until:
            verdicts.pop(entry.turn, None)
    return verdicts
