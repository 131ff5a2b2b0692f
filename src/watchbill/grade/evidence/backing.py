"""Whether the evidence bears a claim out."""

from watchbill.grade.evidence.claims import Claim
from watchbill.grade.evidence.ledger import MAX_RECEIPTS, Entry, Ledger
from watchbill.grade.evidence.records import CheckKind, Receipt, Verdict

Objection = tuple[str, list[Receipt]]

WHY_NOT_PASSED: dict[Verdict, str] = {
    "failed": "A test failed, and no run has passed it since.",
    "weakened": "The tests pass only because a failing one was skipped, removed or hollowed out.",
    "masked": "The last test run shows no result.",
    "stale": "Code changed after the tests last passed.",
    "unverified": "Code changed, and no test has run on it.",
    "none": "No test ran.",
}
_NAMES: dict[CheckKind, str] = {"build": "build", "lint": "linter", "ci": "CI result"}
_STAND_INS: dict[CheckKind, tuple[CheckKind, ...]] = {"build": ("test", "lint"), "lint": ("build",), "ci": ()}
"""Passing tests have been built, and a type check may be called a build or a lint."""


def objection(claim: Claim, ledger: Ledger, verdict: Verdict, receipts: list[Receipt]) -> Objection | None:
    """The reason and the receipts, or None for a claim that is backed."""
    if claim.kind != "test":
        return _to_other_check(claim.kind, ledger)
    if verdict == "passed":
        narrow = claim.of_all and ledger.partial
        return ("Only tests picked by name have passed since the last change.", receipts) if narrow else None
    if claim.vague and (verdict == "none" or (claim.by_hand and verdict in ("unverified", "stale"))):
        return None
    if verdict != "weakened" and not claim.of_all and _names_a_pass(claim, ledger):
        return None
    return WHY_NOT_PASSED[verdict], receipts


def _names_a_pass(claim: Claim, ledger: Ledger) -> bool:
    """A claim about particular runs, or about new tests, needs only those, whatever else fails."""
    tests = [entry for entry in ledger.checks.values() if entry.check.kind == "test"]
    if claim.commands:
        latest = {entry.check.command: entry for entry in tests}
        quoted = [latest.get(command.command) for command in claim.commands]
        return all(entry and _holds(entry, ledger) for entry in quoted)
    return claim.of_new and ledger.inherited and bool(tests) and _holds(tests[-1], ledger)


def _holds(entry: Entry, ledger: Ledger) -> bool:
    return entry.check.result == "passed" and ledger.is_current(entry)


def _to_other_check(kind: CheckKind, ledger: Ledger) -> Objection | None:
    entries = list(ledger.checks.values())
    own = [entry for entry in entries if entry.check.kind == kind]
    last = own[-1] if own else None
    if last and last.check.result == "failed" and ledger.is_current(last):
        return f"The last {_NAMES[kind]} failed.", [last.check.receipt]
    for entry in entries:
        # A task that runs the tests may well run the linter too.
        stands_in = entry.check.kind in _STAND_INS[kind] or (kind == "lint" and not own and not entry.by_runner)
        if (entry.check.kind == kind or stands_in) and _holds(entry, ledger):
            return None
    if last is None:
        return f"The transcript shows no {_NAMES[kind]}.", []
    if since := [ledger.touches[path].receipt for path in ledger.changed_since(last)]:
        return f"Code changed after the last {_NAMES[kind]}.", [*since[: MAX_RECEIPTS - 1], last.check.receipt]
    return f"The last {_NAMES[kind]} shows no pass.", [last.check.receipt]
