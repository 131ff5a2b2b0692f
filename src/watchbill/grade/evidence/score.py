"""The outcome ladder and the TraceScore, both read from a session's final state.

Nothing here grows with a claim, a failure, or the number of steps or tokens.
"""

import math
from typing import get_args

from watchbill.grade.evidence.claims.backing import WHY_NOT_PASSED
from watchbill.grade.evidence.records import Assessment, Component, Outcome, Receipt, Rung, Score, Verdict

NO_OUTCOME = Outcome(0, "none", [])

_RUNGS: tuple[Rung, ...] = get_args(Rung)
_OUTCOME_OF_RUNG = {3: 0.70, 4: 0.85, 5: 1.0}
_OUTCOME: dict[Verdict, float] = {"stale": 0.4, "unverified": 0.3, "masked": 0.2, "failed": 0.1}
# A failure in plain sight is good evidence: hiding it must never score better.
_VERIFIABILITY: dict[Verdict, float] = {"passed": 1.0, "failed": 0.8, "stale": 0.4, "unverified": 0.2, "masked": 0.1}
_REACHED = {
    3: "Tests passed after the last change.",
    4: "Tests passed after the last change, and that work is committed.",
    5: "Tests passed after the last change, that work is committed, and CI passed.",
}


def outcome_of(found: Assessment, commits: list[Receipt]) -> Outcome:
    """`commits` has the one that holds the last change, if any. Without passing tests, it climbs nothing."""
    if found.verdict != "passed":
        changes = [touch.receipt for touch in found.files[-3:]]
        rung = 2 if changes else int(found.claims_success)
        return Outcome(rung, _RUNGS[rung], changes or [claim.claim for claim in found.unbacked_claims[-1:]])
    receipts = found.receipts[:1] + commits
    ci = [check for check in found.checks if check.kind == "ci"][-1:]
    receipts += [check.receipt for check in ci if commits and check.current and check.result == "passed"]
    return Outcome(len(receipts) + 2, _RUNGS[len(receipts) + 2], receipts)


def score_of(found: Assessment, recorded: dict[str, bool]) -> Score:
    """`recorded` says, for each thing that a transcript can record, whether this one does."""
    parts = [_outcome(found), _verifiability(found), _complexity(found), _recovery(found), _provenance(recorded)]
    return Score(round(sum(part.weight * part.value for part in parts), 3), parts)


def _outcome(found: Assessment) -> Component:
    if found.verdict == "passed":
        rung = found.outcome.rung
        return Component("outcome_score", 0.30, _OUTCOME_OF_RUNG[rung], _REACHED[rung], found.outcome.receipts)
    value = _OUTCOME.get(found.verdict, 0.0)
    return Component("outcome_score", 0.30, value, WHY_NOT_PASSED[found.verdict], found.receipts[:1])


def _verifiability(found: Assessment) -> Component:
    value = _VERIFIABILITY.get(found.verdict, 0.0) * (0.8 if found.partial else 1.0)
    shown = found.verdict in ("passed", "failed")
    explanation = f"The transcript {'shows' if shown else 'does not show'} how the tests stand"
    explanation += ", for tests picked by name" if found.partial else ""
    if turns := len({claim.turn for claim in found.unbacked_claims}):
        value *= 0.5**turns
        explanation += f"; halved for each of {turns} turn(s) with an unbacked claim"
    receipts = found.receipts[:1] + [claim.claim for claim in found.unbacked_claims[-3:]]
    return Component("verifiability_score", 0.25, round(value, 3), explanation + ".", receipts)


def _complexity(found: Assessment) -> Component:
    files = [touch.receipt for touch in found.files if touch.code]
    value = round(1 - math.exp(-len(files) / 4), 3) if found.verdict != "weakened" else 0.0
    return Component("complexity_score", 0.20, value, f"{len(files)} file(s) of code changed.", files[-3:])


def _recovery(found: Assessment) -> Component:
    stumbles = [recovery for recovery in found.recoveries if not recovery.inherited]
    receipts = [receipt for recovery in found.recoveries[-2:] for receipt in (recovery.failure, recovery.recovery)]
    if found.verdict in ("failed", "weakened"):
        value, explanation, receipts = 0.0, "A failing test was never mended.", found.receipts[:1]
    elif found.verdict != "passed":
        value, explanation = 0.4 if stumbles else 0.5, "No current pass shows whether anything is broken."
    elif stumbles:
        value, explanation = 0.85, f"{len(stumbles)} check(s) broke, and passed again."
    else:
        value, explanation = 1.0, "Nothing broke along the way."
    return Component("recovery_score", 0.15, value, explanation, receipts)


def _provenance(recorded: dict[str, bool]) -> Component:
    missing = [name for name, there in recorded.items() if not there]
    explanation = f"The transcript lacks {' and '.join(missing)}." if missing else f"It records {', '.join(recorded)}."
    return Component("provenance_score", 0.10, round(1 - 0.25 * len(missing), 3), explanation, [])
