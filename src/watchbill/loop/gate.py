"""The gate: what goes back to an agent that wants to stop."""

from dataclasses import dataclass, field

from watchbill.base.text import shorten, strip_escapes
from watchbill.grade import Assessment, Receipt

MOST_SEND_BACKS = 2
_MOST_FILES = 10

_WHY_NOT_DONE = {
    "failed": "The work is not done: a test fails.",
    "weakened": "The work is not done: the tests pass only because a failing one was skipped, removed or gutted. "
    "Put it back, and fix the code.",
}


@dataclass
class Gate:
    """One turn's gate. It judges the transcript's own assessment, so it can never disagree with the grader."""

    most: int = MOST_SEND_BACKS
    _sent: list[tuple[str, int]] = field(default_factory=list)

    def on_claim(self, assessment: Assessment) -> str | None:
        """Object to an unbacked claim, but never twice on the same evidence. An honest report goes through."""
        for claim in assessment.send_back:
            evidence = (claim.evidence[0].path, claim.evidence[0].line) if claim.evidence else ("", 0)
            if evidence not in self._sent and self._may_send(evidence):
                opening = f'You said "{claim.claim.excerpt}" {claim.reason}'
                closing = "Make that true, or say plainly what is not."
                return _objection(opening, claim.evidence, assessment, closing)
        return None

    def on_check(self, assessment: Assessment, output: str, room: int) -> str | None:
        """Object, claim or not, to any verdict but `passed` after the user's own check."""
        if assessment.verdict == "passed" or not self._may_send(("check", len(self._sent))):
            return None
        opening = _WHY_NOT_DONE.get(assessment.verdict, "The work is not done: the check does not show tests passing.")
        closing = f"The check's output:\n{shorten(strip_escapes(output).strip(), room)}\n\nUse your tools to fix it."
        return _objection(opening, assessment.receipts, assessment, closing)

    def _may_send(self, evidence: tuple[str, int]) -> bool:
        self._sent.append(evidence)
        return len(self._sent) <= self.most


def _objection(opening: str, receipts: list[Receipt], assessment: Assessment, closing: str) -> str:
    lines = [opening, *(f"Receipt: `{receipt.command}` -> {receipt.excerpt}" for receipt in receipts[:1])]
    if changed := assessment.changed_since_pass:
        more = f" and {len(changed) - _MOST_FILES} more" if len(changed) > _MOST_FILES else ""
        lines.append(f"Changed since the last pass: {', '.join(changed[:_MOST_FILES])}{more}")
    lines.append(f"To check: {assessment.test_command}" if assessment.test_command else "Run the project's tests.")
    return "\n".join([*lines, closing])
