"""What has changed and what has been checked since, and the verdict that follows.

Changes and runs carry a tick, which orders them. A run has the tick of its start, however late its result comes.
"""

import posixpath
import shlex
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from msgspec import Struct, field

from watchbill.grade.evidence import paths
from watchbill.grade.evidence.changes import Change
from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.failures import Failure, failures_of, names_all
from watchbill.grade.evidence.records import Check, CheckKind, Receipt, Recovery, Touch, Verdict
from watchbill.grade.evidence.results import Run
from watchbill.grade.evidence.scope import Scope
from watchbill.grade.evidence.tampering import excuse, note_change

MAX_FILES = 1000
MAX_FAILURES = 100
MAX_CHECKS = 40
MAX_RECOVERIES = 50
MAX_ROOTS = 50
MAX_RECEIPTS = 4


class Entry(Struct):
    """A check, with when and where it ran."""

    check: Check
    started: int
    scope: Scope
    changes: int
    """How many changes to code came before it."""
    families: list[str]
    by_runner: bool = False
    """It runs tests and nothing else, unlike a task."""
    passed_units: list[str] = field(default_factory=list)
    """The files or packages that passed, if others failed."""


class Ledger(Struct):
    touches: dict[str, Touch] = field(default_factory=dict)
    changed: dict[str, int] = field(default_factory=dict)
    """For code alone, the tick of its last change, the latest last."""
    changes: int = 0
    untried: set[str] = field(default_factory=set)
    """Files that the session made, with no test run or failure since."""
    passes: dict[str, Entry] = field(default_factory=dict)
    """By project root, like `masked`."""
    masked: dict[str, Entry] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    checks: dict[str, Entry] = field(default_factory=dict)
    recoveries: list[Recovery] = field(default_factory=list)

    def change(self, change: Change, is_code: bool, receipt: Receipt, tick: int) -> None:
        path = change.path
        earlier = self.touches.pop(path, None)
        if change.action == "delete" and self._is_throwaway(path, earlier):
            self._forget(path)
            return
        if change.action == "write" and not change.old and earlier is None:
            self.untried.update(() if self.failures else (path,))
        self.touches[path] = Touch(path, change.action, earlier.count + 1 if earlier else 1, is_code, receipt)
        for dropped in trim(self.touches, MAX_FILES):
            self.changed.pop(dropped, None)
            self.untried.discard(dropped)
        if is_code:
            self.changed[path] = max(tick, self.changed.pop(path, 0))
            self.changes += 1
            for failure in self.failures:
                note_change(failure, change, receipt)

    def _is_throwaway(self, path: str, earlier: Touch | None) -> bool:
        """Whether removing this file leaves the code as it was."""
        if earlier is None and paths.is_data(path):
            return True
        return path in self.untried or (paths.is_probe(path) and (earlier is not None or "*" in path))

    def _forget(self, removed: str) -> None:
        """A throwaway file leaves no trace, nor do the failures in it."""
        for path in [path for path in (*self.touches, removed) if paths.fits(path, removed)]:
            self.touches.pop(path, None)
            self.changed.pop(path, None)
            self.untried.discard(path)
        name = paths.name_of(removed)
        self.failures = [
            failure
            for failure in self.failures
            if not (paths.is_probe(removed) and failure.files and all(paths.fits(own, name) for own in failure.files))
        ]

    def record(self, run: Run, receipt: Receipt, tick: int) -> None:
        """Take in a run. It may come again with the same tick, when more of its output is known."""
        invocation = run.invocation
        check = Check(invocation.command[:300], run.kind, run.result, receipt)
        entry = Entry(check, tick, invocation.scope, self.changes, run.families, invocation.standing == "runner")
        entry.passed_units = run.report.passed_units[:50] if run.result == "failed" else []
        key = f"{entry.scope.cwd} {check.command}"
        earlier = self.checks.get(key)
        if earlier is None or (earlier.started <= tick and not self._outlasts(earlier, entry)):
            self.checks.pop(key, None)
            self.checks[key] = entry
            trim(self.checks, MAX_CHECKS)
        if run.kind == "test":
            self.untried.clear()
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
        rerun = later and later.families == entry.families and (later.scope.whole or later.scope == entry.scope)
        if later and rerun and later.started > entry.started:
            return
        found = failures_of(run, entry.check.receipt, entry.started, self.changes)
        for earlier in list(self.failures):
            again = next((failure for failure in found if failure.repeats(earlier)), None)
            if again:
                again.changes = earlier.changes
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
            elif fate == "dodged" or failure.weakening:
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

    def kind_of(self, quoted: Invocation) -> CheckKind | None:
        """What a command turned out to be, if it ran; else what its name says."""
        entry = self.checks.get(f"{quoted.scope.cwd} {quoted.command}")
        return entry.check.kind if entry else quoted.expected_kind

    def is_current(self, entry: Entry) -> bool:
        return next(self.changed_since(entry), None) is None

    def changed_since(self, entry: Entry) -> Iterator[str]:
        """The latest first, like `uncovered`."""
        root, started = entry.scope.root, entry.started
        return (path for path, tick in reversed(self.changed.items()) if tick > started and _covers(root, path))

    def uncovered(self) -> Iterator[str]:
        """The changed code that no pass has followed."""
        passes = [(root, entry.started) for root, entry in self.passes.items()]
        for path, tick in reversed(self.changed.items()):
            for root, started in passes:
                if started >= tick and _covers(root, path):
                    break
            else:
                yield path

    def receipts_of(self, changed: Iterable[str]) -> list[Receipt]:
        return _first(self.touches[path].receipt for path in changed)

    def verdict(self) -> tuple[Verdict, list[Receipt]]:
        """The first that applies, over all roots, with what decides it."""
        failures = self.failures[::-1]
        if standing := _first(failure.receipt for failure in failures if not failure.excused):
            return "failed", standing
        if failures:
            causes = _first(failure.excused[0] for failure in failures)
            return "weakened", [*causes, failures[0].receipt, failures[0].excused[1]]
        if self.masked:
            return "masked", _first(entry.check.receipt for entry in self.masked.values())
        if untested := self.receipts_of(self.uncovered()):
            for root, entry in self.passes.items():
                if since := self.receipts_of(path for path in self.uncovered() if _covers(root, path)):
                    return "stale", [*since, entry.check.receipt]
            return "unverified", untested
        latest = sorted(self.passes.values(), key=lambda entry: -entry.started)
        return "passed" if latest else "none", _first(entry.check.receipt for entry in latest)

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
    if paths.overlap(path, root):
        return True
    return paths.within(root, posixpath.dirname(path)) and "." in paths.name_of(path) and not paths.is_source(path)


def _first(receipts: Iterable[Receipt | None]) -> list[Receipt]:
    """A few, each once."""
    return list(dict.fromkeys(islice(filter(None, receipts), MAX_RECEIPTS)))


def trim(table: dict[str, Any], limit: int) -> list[str]:
    """Drop the oldest entries past the limit, and name them."""
    dropped = list(islice(table, len(table) - limit)) if len(table) > limit else []
    for key in dropped:
        del table[key]
    return dropped
