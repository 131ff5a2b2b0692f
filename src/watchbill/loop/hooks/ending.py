"""The end of a harness's turn, as its transcript shows it."""

import time
from contextlib import suppress

from watchbill import grade
from watchbill.base.errors import NotFoundError
from watchbill.loop.gate import Gate
from watchbill.loop.handoff import handoff_of, leave_handoff, touched
from watchbill.loop.seat import Seat

_PAUSES = (0.05, 0.1, 0.2)
"""A harness may call the hook just before it writes the closing message."""
_COMPARED = 200


class Ending:
    """A transcript that is missing, or that still lags, is no evidence: nothing goes back, and nothing has passed."""

    def __init__(self, seat: Seat, last_words: str) -> None:
        self._seat = seat
        self._last_words = last_words
        self._standing = self._read()
        for pause in _PAUSES:
            if self._standing and not self._evidence:
                time.sleep(pause)
                self._standing = self._read()

    def objection(self, gate: Gate) -> str | None:
        return gate.on_claim(self._evidence) if self._evidence else None

    def hand_off(self, latest_goal: str) -> None:
        """A session that only talked leaves none, which would push aside the last one that did work."""
        if not (standing := self._standing):
            return
        view, session_id, found = self._seat.view.snapshot(), self._seat.session_id, standing.assessment
        changed = touched(view, (file.path for file in found.files))
        if changed or found.verdict != "none" or handoff_of(view, session_id):
            goal = standing.notes.requests[0].text if standing.notes.requests else latest_goal
            reply = standing.closing if self._evidence else self._last_words
            leave_handoff(view, session_id, goal, reply, self._evidence, changed)

    @property
    def _evidence(self) -> grade.Assessment | None:
        """Gemini CLI's last words are all the turn's text, some of it twice, so the closing is looked for in them."""
        if not self._standing:
            return None
        said, recorded = "".join(self._last_words.split()), "".join(self._standing.closing.split())
        is_current = not said or (recorded and recorded[-_COMPARED:] in said)
        return self._standing.assessment if is_current else None

    def _read(self) -> grade.Standing | None:
        with suppress(NotFoundError):
            return grade.follow(self._seat.harness, self._seat.session_id, self._seat.transcript)
        return None
