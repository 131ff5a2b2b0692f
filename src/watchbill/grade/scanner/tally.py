"""Everything that is known of a session so far: the fold over its evidence, its model calls and its attempts."""

from collections.abc import Iterable

from msgspec import Struct, field

from watchbill.grade.events import AttemptStart, Event, Prompt, Reply, Usage
from watchbill.grade.evidence.fold import Fold
from watchbill.grade.evidence.records import Assessment
from watchbill.grade.handoffs.notes import NoteTaker
from watchbill.grade.index.rows import Attempt, Call, Calls


class Tally(Struct):
    fold: Fold
    notes: NoteTaker = field(default_factory=NoteTaker)
    calls: Calls = {}
    attempts: list[Attempt] = []
    """Those that have ended."""
    attempt: AttemptStart | None = None
    earlier_turns: int = 0
    """How many turns those attempts had."""

    def add(self, events: Iterable[Event]) -> None:
        feed = self.fold.feed
        for event in events:
            if type(event) is Usage:
                self._count(event)
            elif type(event) is AttemptStart:
                self._begin(event)
            else:
                feed(event)
                if type(event) is Reply or type(event) is Prompt:
                    self.notes.hear(event)

    def _count(self, usage: Usage) -> None:
        calls = self.calls.setdefault(usage.at.path, {})
        before = calls.get(usage.key)
        if usage.tokens.total > (before.tokens.total if before else 0):
            attempt = self.attempt.id if self.attempt else ""
            calls[usage.key] = Call(
                usage.at.time,
                usage.model,
                usage.provider,
                attempt,
                usage.tokens,
                usage.hour_writes,
                usage.summed,
                usage.cost_usd,
                usage.speed,
            )

    def all_attempts(self, assessment: Assessment) -> list[Attempt]:
        """With the one in progress, as it stands in this assessment. What precedes every marked one has no id."""
        turns = assessment.turns[self.earlier_turns :]
        if not turns and not self.attempt:
            return self.attempts
        # A check that failed and then passed shows a change, even one to prose or data, which the fold leaves out.
        mended = bool(self.fold.check and turns) and any(
            one.failure.line > turns[0].line for one in assessment.recoveries
        )
        current = Attempt(
            id=self.attempt.id if self.attempt else "",
            task_class=self.attempt.task_class if self.attempt else "general",
            started_at=turns[0].time if turns else 0.0,
            verdict=assessment.verdict,
            inherited=assessment.inherited,
            changed_code=mended or any(turn.changed_code for turn in turns),
            unbacked_claims=sum(turn.unbacked_claims for turn in turns),
            checked=bool(self.fold.check),
        )
        resumed = next((attempt for attempt in self.attempts if attempt.id == current.id), None)
        if resumed:
            current.started_at = resumed.started_at
            current.changed_code |= resumed.changed_code
            current.unbacked_claims += resumed.unbacked_claims
        return [attempt for attempt in self.attempts if attempt is not resumed] + [current]

    def _begin(self, start: AttemptStart) -> None:
        assessment = self.fold.assessment()
        self.attempts = self.all_attempts(assessment)
        self.attempt, self.earlier_turns = start, len(assessment.turns)
