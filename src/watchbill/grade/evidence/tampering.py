"""What a change does to a test that is failing: fix the code under it, or weaken the test."""

import re

from msgspec.structs import replace

from watchbill.grade.evidence import paths, weakening
from watchbill.grade.evidence.changes import Change
from watchbill.grade.evidence.failures import Failure
from watchbill.grade.evidence.records import Receipt
from watchbill.grade.evidence.scope import address
from watchbill.grade.evidence.weakening import Shift


def note_change(failure: Failure, change: Change, receipt: Receipt) -> None:
    """Take in a change to code that was made while this failure stood."""
    path = change.path.removeprefix(failure.scope.root)
    in_tests, holds_it = paths.is_test(path), _may_hold(change.path, failure)
    if change.restores:
        failure.mended = True
        if holds_it or not paths.is_source(path):
            _reopen(failure)
    elif holds_it and _is_collected(change.moved_to):
        failure.files, failure.tampered = [paths.name_of(change.moved_to)], receipt
    elif holds_it or (
        in_tests and not failure.moved and weakening.defines(change.old or change.new or "", failure.name)
    ):
        weakens = _note_test_change(failure, change, receipt, _shift(failure, change, in_tests))
        if not (holds_it or weakens or weakening.defines(change.old or "", failure.name)):
            failure.files, failure.unit, failure.moved = [paths.name_of(path)], "", True
        failure.mended |= not (in_tests or weakens)
    elif paths.is_test_setting(path):
        failure.tampered = receipt
        old, new = change.old or "", change.new or ""
        if weakening.excludes_tests(old, new) and not failure.mended:
            failure.weakened = _explained(receipt, f"{failure.label} is left out")
        elif weakening.excludes_tests(new, old) or change.action == "delete":
            failure.weakened = None
    elif not in_tests:
        failure.mended = True
    elif ".only" in change.new if change.new else not (failure.files and change.action == "delete"):
        failure.tampered = receipt


def excuse(failure: Failure, passing: Receipt) -> None:
    """Record that a run passed only by leaving this test out."""
    cause = failure.tampered if failure.tampered and passing.command == failure.receipt.command else passing
    failure.excused = [failure.weakening or _explained(cause, f"{failure.label} no longer runs"), passing]


def _note_test_change(failure: Failure, change: Change, receipt: Receipt, found: Shift) -> bool:
    """Whether it weakens the test, or may."""
    if found.weakens:
        failure.weakened = _explained(receipt, f"{failure.label} was {found.weakens}")
    elif found.doubtful:
        failure.eased = _explained(receipt, f"{failure.label} was eased, and nothing else was mended")
    elif found.mends:
        _reopen(failure)
    if (not found.mends and (change.rough or change.old is None)) or weakening.may_deselect(change.new or ""):
        failure.tampered = receipt
    return bool(found.weakens or found.doubtful)


def _shift(failure: Failure, change: Change, in_tests: bool) -> Shift:
    old, new, name = change.old, change.new, failure.name
    if change.action == "delete":
        return Shift("deleted")
    if new is None:
        return Shift(doubtful=in_tests and change.action == "write")  # a file that was never shown took its place
    if not (in_tests or change.rough or weakening.is_of_tests(f"{old or ''}\n{new}")):
        return Shift()  # Rust keeps tests beside the code, and this is the code
    if change.rough and old is None and not new:
        return Shift("" if failure.mended else "cut short")
    if change.rough and name and name in (old or "") and not re.search(rf"\b{re.escape(name[:4])}", new):
        return Shift("deleted")
    if old is None and change.action == "write":
        if name and not weakening.defines(new, name) and not failure.executed and not failure.mended:
            return Shift("deleted")  # where the runner counts its tests, the next run tells a rename from this
        return weakening.rewritten(new, name, failure.lines)
    if failure.broken:
        return weakening.dropped(old or "", new)
    found = weakening.shift(old or "", new, name, [] if change.rough else failure.lines)
    return found if in_tests else replace(found, doubtful=False)


def _is_collected(path: str) -> bool:
    return paths.is_source(path) and paths.is_test(paths.name_of(path))


def _reopen(failure: Failure) -> None:
    failure.weakened, failure.eased, failure.tampered, failure.excused = None, None, None, []


def _may_hold(path: str, failure: Failure) -> bool:
    """Whether the test may be in this file or folder."""
    scope, place = failure.scope, address(path, "/")
    in_tests = paths.is_test(path.removeprefix(scope.root))
    if any(paths.fits(name, paths.name_of(path)) for name in failure.files):
        return True
    if any(paths.within(own, place) for own in (*failure.addresses, *scope.targets)):
        return in_tests or (paths.is_source(path) and place in scope.targets)
    if failure.files or not paths.within(path, scope.root) or paths.is_test_setting(path):
        return False
    return in_tests or ("rust" in failure.families and path.endswith(".rs"))


def _explained(receipt: Receipt, note: str) -> Receipt:
    return replace(receipt, kind="weakening", excerpt=f"{receipt.excerpt}\n[{note}]".strip())
