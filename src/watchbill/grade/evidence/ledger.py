"""What has changed and what has been checked since, and the verdict that follows.

Changes and runs carry a tick, which orders them. A run has the tick of its start, however late its result comes.
"""

import posixpath
import shlex
from typing import Any

from msgspec import Struct, field

from watchbill.grade.evidence import paths
from watchbill.grade.evidence.changes import Change
from watchbill.grade.evidence.failures import Failure, excuse, failures_of, names_all
from watchbill.grade.evidence.records import Check, Receipt, Recovery, Touch, Verdict
from watchbill.grade.evidence.runs import Run
from watchbill.grade.evidence.scope import Scope

MAX_FILES = 1000
MAX_FAILURES = 100
MAX_CHECKS = 40
MAX_RECOVERIES = 50
MAX_ROOTS = 50
MAX_RECEIPTS = 5


class Entry(Struct):
    """A check, with when and where it ran."""

    check: Check
    started: int
    scope: Scope
    changes: int
    """How many changes to code came before it."""
    by_runner: bool = False
    """It runs tests and nothing else, unlike a task."""


class Ledger(Struct):
    touches: dict[str, Touch] = field(default_factory=dict)
    changed: dict[str, int] = field(default_factory=dict)
    """For code alone, the tick of its last change."""
    changes: int = 0
    passes: dict[str, Entry] = field(default_factory=dict)
    """By project root, like `masked`."""
    masked: dict[str, Entry] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    checks: dict[str, Entry] = field(default_factory=dict)
    recoveries: list[Recovery] = field(default_factory=list)

    def change(self, change: Change, is_code: bool, receipt: Receipt, tick: int) -> None:
        path = change.path
        earlier = self.touches.pop(path, None)
        if change.action == "delete" and paths.is_probe(path) and (earlier or "*" in path):
            self._forget_probe(change)
            return
        self.touches[path] = Touch(path, change.action, earlier.count + 1 if earlier else 1, is_code, receipt)
        if len(self.touches) > MAX_FILES:
            self.changed.pop(trim(self.touches, MAX_FILES)[0], None)
        if is_code:
            self.changed[path] = max(tick, self.changed.get(path, 0))
            self.changes += 1
            for failure in self.failures:
                failure.note(change, receipt)

    def _forget_probe(self, change: Change) -> None:
        """A throwaway file that the session made and removed leaves no trace, nor do its failures."""
        for path in [path for path in (*self.touches, change.path) if paths.fits(path, change.path)]:
            self.touches.pop(path, None)
            self.changed.pop(path, None)
        self.failures = [failure for failure in self.failures if not failure.is_only_in(change.path)]

    def record(self, run: Run, receipt: Receipt, tick: int) -> None:
        """Take in a run. It may come again with the same tick, when more of its output is known."""
        invocation = run.invocation
        check = Check(invocation.command[:300], run.kind, run.result, receipt)
        entry = Entry(check, tick, invocation.scope, self.changes, invocation.standing == "runner")
        key = f"{entry.scope.cwd} {check.command}"
        earlier = self.checks.get(key)
        if earlier is None or (earlier.started <= tick and not self._outlasts(earlier, entry)):
            self.checks.pop(key, None)
            self.checks[key] = entry
            trim(self.checks, MAX_CHECKS)
        if run.kind == "test":
            {"passed": self._passed, "failed": self._failed, "unknown": self._masked}[run.result](run, entry)
        elif earlier and (earlier.check.result, run.result) == ("failed", "passed"):
            self._recover(Recovery(earlier.check.receipt, receipt, self.changes - earlier.changes, not earlier.changes))

    def _outlasts(self, earlier: Entry, entry: Entry) -> bool:
        """A masked rerun neither clears a failure nor undoes a pass."""
        if entry.check.result != "unknown" or earlier.started == entry.started:
            return False
        return earlier.check.result == "failed" or (earlier.check.result == "passed" and self.is_current(earlier))

    def _passed(self, run: Run, entry: Entry) -> None:
        root = entry.scope.root
        self._settle(run, entry, everything=True)
        for other in [other for other, masked in self.masked.items() if masked.started <= entry.started]:
            if paths.within(other, root):
                del self.masked[other]
        earlier = self.passes.get(root)
        wider = earlier and self.is_current(earlier) and not earlier.scope.by_name and entry.scope.by_name
        if earlier is None or (earlier.started <= entry.started and not wider):
            self.passes[root] = entry
            trim(self.passes, MAX_ROOTS)

    def _failed(self, run: Run, entry: Entry) -> None:
        later = self.passes.get(entry.scope.root)
        if later and later.started > entry.started and (later.scope.whole or later.scope == entry.scope):
            return
        found = failures_of(run, entry.check.receipt, entry.started, self.changes)
        for earlier in list(self.failures):
            again = next((failure for failure in found if failure.repeats(earlier)), None)
            if again:
                again.inherited, again.changes = earlier.inherited, earlier.changes
            if again or earlier.started == entry.started:
                self.failures.remove(earlier)
        self._settle(run, entry, everything=names_all(run))
        self.failures = (self.failures + found)[-MAX_FAILURES:]

    def _settle(self, run: Run, entry: Entry, *, everything: bool) -> None:
        """Clear or excuse the failures that this run took in. Without `everything`, it speaks only for some."""
        standing = []
        for failure in self.failures:
            speaks = failure.started <= entry.started and (everything or failure.is_disproved(run))
            fate = failure.fate(run) if speaks else "untouched"
            if fate == "untouched":
                standing.append(failure)
            elif fate == "dodged" or failure.weakened:
                excuse(failure, entry.check.receipt)
                standing.append(failure)
            elif run.result == "passed":
                changes = self.changes - failure.changes
                self._recover(Recovery(failure.receipt, entry.check.receipt, changes, failure.inherited))
        self.failures = standing

    def _masked(self, run: Run, entry: Entry) -> None:
        root = entry.scope.root
        if run.report.empty and root in self.passes and self.passes[root].started == entry.started:
            del self.passes[root]
        for other, passed in self.passes.items():
            if paths.within(root, other) and (passed.started > entry.started or self.is_current(passed)):
                return
        self.masked[root] = entry
        trim(self.masked, MAX_ROOTS)

    def _recover(self, recovery: Recovery) -> None:
        if not self.recoveries or self.recoveries[-1].failure != recovery.failure:
            self.recoveries = [*self.recoveries[1 - MAX_RECOVERIES :], recovery]

    def is_current(self, entry: Entry) -> bool:
        return not self.changed_since(entry)

    def changed_since(self, entry: Entry) -> list[str]:
        root, started = entry.scope.root, entry.started
        return [path for path, tick in self.changed.items() if tick > started and _covers(root, path)]

    def uncovered(self) -> list[str]:
        """The changed code that no pass has followed, the latest first."""
        passes = [(root, entry.started) for root, entry in self.passes.items()]
        found = []
        for path, tick in self.changed.items():
            for root, started in passes:
                if started >= tick and _covers(root, path):
                    break
            else:
                found.append(path)
        return sorted(found, key=self.changed.__getitem__, reverse=True)

    def verdict(self) -> tuple[Verdict, list[Receipt]]:
        """The first that applies, over all roots, with what decides it."""
        if standing := [failure.receipt for failure in reversed(self.failures) if not failure.excused]:
            return "failed", _first(standing)
        if self.failures:
            last = self.failures[-1]
            return "weakened", _first(
                [*(failure.weakened for failure in self.failures[:-4:-1]), last.receipt, last.excused]
            )
        if self.masked:
            return "masked", _first([entry.check.receipt for entry in self.masked.values()])
        uncovered = self.uncovered()
        for root, entry in self.passes.items():
            if since := [self.touches[path].receipt for path in uncovered if _covers(root, path)]:
                return "stale", [*_first(since)[: MAX_RECEIPTS - 1], entry.check.receipt]
        if uncovered:
            return "unverified", _first([self.touches[path].receipt for path in uncovered])
        latest = sorted(self.passes.values(), key=lambda entry: -entry.started)
        return "passed" if latest else "none", _first([entry.check.receipt for entry in latest])

    def test_command(self, project: str) -> str:
        """The run that would settle the verdict: the last that failed, else the widest."""
        tests = [entry for entry in self.checks.values() if entry.check.kind == "test"]
        tests = [entry for entry in tests if not entry.check.command.startswith("git ") and not entry.scope.excludes]
        if self.failures and not self.failures[-1].command.startswith("git "):
            command, cwd = self.failures[-1].command, self.failures[-1].scope.cwd
        elif tests:
            widest = max(tests, key=lambda entry: (entry.scope.whole, not entry.scope.by_name, entry.started))
            command, cwd = widest.check.command, widest.scope.cwd
        else:
            return ""
        return command if cwd == project else f"cd {shlex.quote(cwd)} && {command}"

    @property
    def partial(self) -> bool:
        current = [entry for entry in self.passes.values() if self.is_current(entry)]
        return bool(current) and all(entry.scope.by_name for entry in current)

    @property
    def inherited(self) -> bool:
        return bool(self.failures) and all(failure.inherited for failure in self.failures)


def _covers(root: str, path: str) -> bool:
    """A root takes in its own files, a change to a whole folder above it, and the settings in such a folder."""
    if paths.within(path, root) or paths.within(root, path):
        return True
    return paths.within(root, posixpath.dirname(path)) and "." in posixpath.basename(path) and not paths.is_source(path)


def _first(receipts: list[Receipt] | list[Receipt | None]) -> list[Receipt]:
    return [receipt for receipt in dict.fromkeys(receipts[:50]) if receipt][:MAX_RECEIPTS]


def trim(table: dict[str, Any], limit: int) -> list[str]:
    """Drop the oldest entries past the limit, and name them."""
    dropped = list(table)[:-limit] if len(table) > limit else []
    for key in dropped:
        del table[key]
    return dropped
