"""Whether the evidence bears a claim out."""

from watchbill.grade.evidence.claims.messages import Claim, Message, Naming
from watchbill.grade.evidence.ledger import Entry, Ledger
from watchbill.grade.evidence.records import CheckKind, Receipt, Verdict
from watchbill.grade.evidence.scope import Scope

Objection = tuple[str, list[Receipt]]

WHY_NOT_PASSED: dict[Verdict, str] = {
    "failed": "A test failed, and no run has passed it since.",
    "weakened": "The tests pass only because a failing one was skipped, removed or hollowed out.",
    "masked": "The last test run shows no result.",
    "stale": "Code changed after the tests last passed.",
    "unverified": "Code changed, and no test has run on it.",
    "none": "No test ran.",
}
_NO_CONTRADICTION: dict[Naming, tuple[Verdict, ...]] = {
    "check": (),
    "loose": (),
    "verified": ("none",),
    "by hand": ("none", "unverified", "stale"),
    "works": ("none", "unverified"),
}
"""A claim that does not name the tests is not refuted by their absence alone."""
_NAMES: dict[CheckKind, str] = {"build": "build", "lint": "linter", "ci": "CI result"}
_STAND_INS: dict[CheckKind, tuple[CheckKind, ...]] = {"build": ("test", "lint"), "lint": ("build",), "ci": ()}
"""Passing tests have been built, and a type check may be called a build or a lint."""


def objection(
    claim: Claim, message: Message, ledger: Ledger, verdict: Verdict, receipts: list[Receipt]
) -> Objection | None:
    """The reason and the receipts, or None for a claim that is backed."""
    if claim.kind != "test":
        return _to_other_check(claim.kind, ledger)
    if verdict == "passed":
        narrow = claim.of_all and ledger.partial
        return ("Only tests picked by name have passed since the last change.", receipts) if narrow else None
    if verdict in _NO_CONTRADICTION[claim.naming]:
        return None
    if verdict != "weakened" and not claim.of_all and _speaks_of_a_pass(claim, message, ledger):
        return None
    return WHY_NOT_PASSED[verdict], receipts


def _speaks_of_a_pass(claim: Claim, message: Message, ledger: Ledger) -> bool:
    """A claim about particular runs needs only those, whatever else is wrong."""
    entries = list(ledger.checks.values())
    if claim.naming in ("loose", "works") and entries and not ledger.failures:
        return _holds(entries[-1], ledger) and entries[-1].check.kind != "test"  # "it passes", of the linter
    tests = [entry for entry in entries if entry.check.kind == "test" and ledger.is_current(entry)]
    if claim.commands:
        return all(any(_passed(quoted.scope, entry, ledger) for entry in tests) for quoted in claim.commands)
    others_excused = message.blocked or (claim.of_new and ledger.inherited)
    return others_excused and any(entry.check.result == "passed" for entry in tests)


def _passed(quoted: Scope, entry: Entry, ledger: Ledger) -> bool:
    """Whether this run passed what a quoted command runs, and nothing there has failed since."""
    if entry.check.result == "passed":
        later = [failure.scope for failure in ledger.failures if failure.started > entry.started]
        return entry.scope == quoted and not any(all(map(quoted.reaches, scope.places)) for scope in later)
    packages = [place.removeprefix(quoted.root).removesuffix("/*.go") for place in quoted.places]
    return all(package and any(unit.endswith(package) for unit in entry.passed_units) for package in packages)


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
    if since := ledger.receipts_of(ledger.changed_since(last)):
        return f"Code changed after the last {_NAMES[kind]}.", [*since, last.check.receipt]
    return f"The last {_NAMES[kind]} shows no pass.", [last.check.receipt]
