"""A failing test, from the run that shows it to the pass that clears it."""

import posixpath
import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from watchbill.grade.evidence import paths, summaries, weakening
from watchbill.grade.evidence.changes import Change
from watchbill.grade.evidence.records import Receipt
from watchbill.grade.evidence.runs import Run
from watchbill.grade.evidence.scope import EVERY_EXTRA, Scope, address, matches

Fate = Literal["ran", "dodged", "untouched"]


class Failure(Struct, omit_defaults=True):
    unit: str
    """Its file, module or package, as the runner prints it. Empty if unknown, like `name`."""
    name: str
    scope: Scope
    families: list[str]
    receipt: Receipt
    command: str
    started: int
    changes: int
    """How many changes to code came before it."""
    inherited: bool
    broken: bool
    """The tests did not compile or load, so any test of theirs that runs clears this."""
    files: list[str]
    """Names of the test files that the output mentions."""
    executed: int = 0
    """Tests that passed or failed in that run, if it counted them."""
    mended: bool = False
    """Code other than tests has changed since."""
    tampered: Receipt | None = None
    """A change since, to tests or their settings, whose effect only the next run's counts can tell."""
    weakened: Receipt | None = None
    excused: Receipt | None = None
    """The run that passed without it."""

    @property
    def label(self) -> str:
        return self.name or self.unit or f"`{self.command}`"

    def repeats(self, earlier: "Failure") -> bool:
        same = (self.unit, self.name, self.scope.cwd) == (earlier.unit, earlier.name, earlier.scope.cwd)
        return same and (bool(self.name) or self.scope == earlier.scope)

    def is_only_in(self, path: str) -> bool:
        return bool(self.files) and all(paths.fits(name, posixpath.basename(path)) for name in self.files)

    def is_disproved(self, run: Run) -> bool:
        """Whether a run that fails elsewhere, or stops early, still shows that this is over."""
        report = run.report
        if self.broken:
            return not report.broken and bool(report.passed or report.failures)
        return self.unit in report.passed_units or summaries.shown_as("passed", self.name, run.output)

    def fate(self, run: Run) -> Fate:
        """What a later run did with this test."""
        scope, report = run.invocation.scope, run.report
        families = families_of(run)
        if (families and self.families and not set(families) & set(self.families)) or not (
            paths.within(scope.root, self.scope.root) or paths.within(self.scope.root, scope.root)
        ):
            return "untouched"
        if summaries.shown_as("skipped", self.name, run.output) and not scope.by_name:
            return "dodged"
        if summaries.shown_as("passed", self.name, run.output):
            return "ran"
        if not self._reached(run):
            return "untouched"
        if self._excluded(scope):
            return "dodged"
        if not self._selected(scope):
            return "untouched"
        fewer = scope == self.scope and report.counted and report.passed + report.failed < self.executed
        return "dodged" if fewer and not self.broken and (self.tampered or not self.mended) else "ran"

    def _addresses(self) -> list[str]:
        """Where it may be: runners print paths from their working folder, or from the folder that they were given."""
        unit = self.unit.replace(".", "/") if "python" in self.families and not self.unit.endswith(".py") else self.unit
        test = f"{unit}::{self.name}" if self.name and "python" in self.families else unit
        return [address(test, base) for base in (self.scope.cwd, *self.scope.targets)] if unit else []

    def _reached(self, run: Run) -> bool:
        scope, addresses = run.invocation.scope, self._addresses()
        if EVERY_EXTRA not in scope.extras and not set(self.scope.extras) <= set(scope.extras):
            return False
        if self.unit and self.unit in run.report.passed_units:
            return True
        if self.name and not self.unit and scope.names and self._selected(scope):
            return True
        if not set(scope.parts) <= set(self.scope.parts) and not (self.broken and not self.unit):
            return False
        if any(map(scope.reaches, addresses)) or all(map(scope.reaches, self.scope.places)):
            return True
        return self.broken and any(
            paths.within(place, own) for place in scope.places for own in addresses or self.scope.places
        )

    def _spellings(self) -> list[str]:
        name = re.sub(" [›>] ", " ", self.name)
        return [name, name.partition("/")[0], f"{self.unit}::{name}", name.replace(" ", "."), *name.split("::")[-1:]]

    def _selected(self, scope: Scope) -> bool:
        if not scope.names or self.broken or (self.scope.names and set(self.scope.names) <= set(scope.names)):
            return True
        return bool(self.name) and any(matches(name, text) for name in scope.names for text in self._spellings())

    def _excluded(self, scope: Scope) -> bool:
        """A mark does not show in a name, so a new one counts where nothing else explains the pass."""
        added = set(scope.excludes) - set(self.scope.excludes)
        if set(scope.marks) - set(self.scope.marks) and (self.tampered or not self.mended):
            return True
        if added and not self.name and not (self.unit and self.mended):
            return True
        return any(
            any(paths.within(own, address(term, scope.cwd)) for own in self._addresses())
            or any(matches(term, text) for text in self._spellings())
            for term in added
        )

    def note(self, change: Change, receipt: Receipt) -> None:
        """Take in a change to code that was made while this failure stood."""
        path = change.path.removeprefix(self.scope.root)
        holds_it = self._is_in(change.path)
        if change.restores:
            self.mended = True
            if holds_it or not paths.is_source(path):
                self._reopen()
        elif holds_it or (
            self.name and paths.is_test(path) and weakening.defines(change.old or change.new or "", self.name)
        ):
            self._note_test_change(change, receipt)
        elif paths.is_test_setting("/" + path) or re.search(r"tests?\.sh$", path):
            self.tampered = receipt
            if weakening.excludes_tests(change.old, change.new or "") and not self.mended:
                self.weakened = _explained(receipt, f"{self.label} is left out")
        elif paths.is_test(path):
            self.tampered = receipt if ".only" in (change.new or ".only") else self.tampered
        else:
            self.mended = True

    def _note_test_change(self, change: Change, receipt: Receipt) -> None:
        inline = not paths.is_test(change.path.removeprefix(self.scope.root))  # Rust keeps tests beside the code
        if change.action == "delete":
            found = weakening.Shift("deleted")
        elif change.new is None or (change.old is None and change.action == "edit" and change.new):
            found = weakening.shift("", change.new or "", "")
        elif change.old is None and change.action == "edit":
            found = weakening.Shift("" if self.mended else "cut")
        else:
            found = weakening.shift(change.old, change.new, self.name)
        if found.weakens:
            self.weakened = _explained(receipt, f"{self.label} was {found.weakens}")
        elif found.mends:
            self._reopen()
        if change.old is None or change.action != "edit" or ".only" in (change.new or ""):
            self.tampered = receipt
        self.mended |= inline and not found.weakens

    def _reopen(self) -> None:
        self.weakened = self.excused = self.tampered = None

    def _is_in(self, path: str) -> bool:
        """Whether this file or folder may hold the test."""
        name, place = posixpath.basename(path), address(path, "/")
        if any(paths.fits(known, name) for known in self.files):
            return True
        if any(paths.within(own, place) for own in (*self._addresses(), *self.scope.targets)):
            return paths.is_test(path.removeprefix(self.scope.root)) or place in self.scope.targets != (
                self.scope.root,
            )
        if not paths.within(path, self.scope.root) or paths.is_test_setting(path):
            return False
        if "rust" in self.families and path.endswith(".rs"):
            return not self.files
        return not self.files and paths.is_test(path.removeprefix(self.scope.root))


def families_of(run: Run) -> list[str]:
    return run.report.families or ([run.invocation.family] if run.invocation.family else [])


def failures_of(run: Run, receipt: Receipt, started: int, changes: int) -> list[Failure]:
    """One for each test that the run names, and a nameless one for the rest."""
    report, scope = run.report, run.invocation.scope
    keys = list(report.failures)
    if not names_all(run) and (report.failed > len(keys) or not keys):
        keys.append(("", ""))
    mentioned = dict.fromkeys(re.findall(r"(?<![\w.-])([\w.-]{1,80}\.[a-z]{1,5})(?::\d|\", line)", run.output[-6000:]))
    files = [name for name in mentioned if paths.is_test(name) or name.endswith(".rs")][:8]
    found = []
    for unit, name in keys:
        own = posixpath.basename(unit).partition(":")[0]
        broken = bool(report.broken) and not name and (bool(unit) or not report.passed)
        failure = Failure(
            unit, name, scope, families_of(run), receipt, run.invocation.command, started, changes,
            inherited=not changes, broken=broken, files=[own] if paths.is_source(own) else files,
            executed=report.passed + report.failed,
        )  # fmt: skip
        found.append(failure)
    return found


def names_all(run: Run) -> bool:
    """Whether a failing run names every test that fails in its scope, so that the others passed."""
    report = run.report
    if report.unfinished or report.broken or not report.failures or len(report.failures) >= summaries.MAX_NAMES:
        return False
    if "rust" in report.families or not all(name for _, name in report.failures):
        return False  # cargo stops at the first target that fails
    return report.failed <= len(report.failures) if report.counted else run.whole


def _explained(receipt: Receipt, note: str) -> Receipt:
    return replace(receipt, kind="weakening", excerpt=f"{receipt.excerpt}\n[{note}]".strip())


def excuse(failure: Failure, passing: Receipt) -> None:
    """Record that a run passed only by leaving this test out."""
    cause = failure.tampered if failure.tampered and passing.command == failure.receipt.command else passing
    failure.weakened = failure.weakened or _explained(cause, f"{failure.label} no longer runs")
    failure.excused = passing
