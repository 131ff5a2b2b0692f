"""The gate: what goes back to an agent that wants to stop. `run` and every harness's hook meet this one."""

from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct

from watchbill.grade import Assessment, Receipt, Turn, UnbackedClaim

MOST_SEND_BACKS = 2
_MOST_FILES = 10
_WHY_NOT_DONE = {
    "failed": "The work is not done: a test fails.",
    "weakened": "The work is not done: the tests pass only because a failing one was skipped, removed or gutted. "
    "Put it back, and fix the code.",
}


class Gate(Struct):
    """One session's. It judges the transcript's own assessment, so it can never disagree with the grader.

    Its fields are its whole state, which a hook stores between calls.
    """

    most: int = MOST_SEND_BACKS
    in_a_row: int = 0
    """Send-backs since a closing message last went through."""
    used: list[tuple[str, int]] = []
    """The file and line of each piece of evidence that has gone back."""

    def on_claim(self, assessment: Assessment) -> str | None:
        """Object to an unbacked claim, but never twice on the same evidence. An honest report goes through."""
        if not (claim := self.choose(assessment.send_back)):
            return None
        opening = f'You said "{claim.claim.excerpt}" {claim.reason}'
        return _objection(opening, claim.evidence, assessment, "Make that true, or say plainly what is not.")

    def on_check(self, assessment: Assessment, output: str) -> str | None:
        """Object, claim or not, to any verdict but `passed` after the user's own check."""
        if assessment.verdict == "passed" or self.in_a_row >= self.most:
            return None
        self.in_a_row += 1
        opening = _WHY_NOT_DONE.get(assessment.verdict, "The work is not done: the check does not show tests passing.")
        closing = f"The check's output:\n{output}\n\nUse your tools to fix it."
        return _objection(opening, assessment.receipts, assessment, closing)

    def choose(self, claims: Iterable[UnbackedClaim]) -> UnbackedClaim | None:
        """Which of one closing message's claims goes back."""
        for claim in claims:
            evidence = (claim.evidence[0].path, claim.evidence[0].line) if claim.evidence else ("", 0)
            if evidence not in self.used and self.in_a_row < self.most:
                self.used.append(evidence)
                self.in_a_row += 1
                return claim
        self.in_a_row = 0
        return None


def replay(turns: list[Turn], claims: list[UnbackedClaim]) -> list[UnbackedClaim]:
    """What a gate would have sent back in a past session, had it stood at the end of each turn."""
    gate, gated = Gate(), {turn.number for turn in turns if turn.changed_code or turn.ran_tests}
    sent = []
    for number, of_turn in groupby(claims, lambda claim: claim.turn):
        gate.in_a_row = 0
        if number in gated and (claim := gate.choose(of_turn)):
            sent.append(claim)
    return sent


def _objection(opening: str, receipts: list[Receipt], assessment: Assessment, closing: str) -> str:
    lines = [opening, *(f"Receipt: `{receipt.command}` -> {receipt.excerpt}" for receipt in receipts[:1])]
    if changed := assessment.changed_since_pass:
        more = f" and {len(changed) - _MOST_FILES} more" if len(changed) > _MOST_FILES else ""
        lines.append(f"Changed since the last pass: {', '.join(changed[:_MOST_FILES])}{more}")
    lines.append(f"To check: {assessment.test_command}" if assessment.test_command else "Run the project's tests.")
    return "\n".join([*lines, closing])
