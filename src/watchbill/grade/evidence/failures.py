"""A failing test, from the run that shows it to the pass that clears it."""

import re
from typing import Literal

from msgspec import Struct, field

from watchbill.grade.evidence import paths, summaries
from watchbill.grade.evidence.records import Receipt
from watchbill.grade.evidence.results import Run
from watchbill.grade.evidence.scope import EVERY_EXTRA, Scope, address, matches
from watchbill.grade.evidence.tables import messages

Fate = Literal["ran", "dodged", "untouched"]


class Failure(Struct, omit_defaults=True):
    unit: str
    """Its file, module or package, as the runner prints it. Empty if unknown, like `name`."""
    name: str
    scope: Scope
    parts: list[str]
    """The parts of the project that are known to hold it."""
    families: list[str]
    receipt: Receipt
    command: str
    started: int
    changes: int
    """How many changes to code came before it."""
    broken: bool
    """The tests did not compile or load, so any test of theirs that runs clears this."""
    files: list[str]
    """Names of the test files that may hold it."""
    lines: list[str]
    """The failing lines of code, where the runner quotes them."""
    executed: int
    """Tests that passed or failed in that run, if it counted them."""
    mended: bool = False
    """Code other than tests has changed since."""
    tampered: Receipt | None = None
    """A change since, to tests or their settings, whose effect only the next run's counts can tell."""
    weakened: Receipt | None = None
    """The edit that switched it off or hollowed it out."""
    eased: Receipt | None = None
    """An edit that put a condition round its assertion, or made that less exact."""
    moved: bool = False
    """Another file has been given a copy of it."""
    excused: list[Receipt] = field(default_factory=list)
    """Once a run has passed without it: how it was left out, and that run."""

    @property
    def inherited(self) -> bool:
        return not self.changes

    @property
    def weakening(self) -> Receipt | None:
        return self.weakened or (None if self.mended else self.eased)

    @property
    def label(self) -> str:
        return self.name or self.unit or "a failing test"

    @property
    def addresses(self) -> list[str]:
        """Where it may be: runners print paths from their working folder, or from the folder that they were given."""
        test = self.unit
        if "python" in self.families:
            test = self.unit if self.unit.endswith(".py") else self.unit.replace(".", "/")
            test += f"::{self.name}" if self.name else ""
        return [address(test, base) for base in (self.scope.cwd, *self.scope.targets)] if self.unit else []

    def repeats(self, earlier: "Failure") -> bool:
        same = (self.unit, self.name, self.scope.root) == (earlier.unit, earlier.name, earlier.scope.root)
        return same and (bool(self.name) or self.scope == earlier.scope)

    def is_disproved(self, run: Run) -> bool:
        """Whether a run that fails elsewhere, or stops early, still shows that this is over."""
        report = run.report
        if self.broken:
            return not report.broken and bool(report.passed or report.failures)
        return self.unit in report.passed_units or summaries.shown_as("passed", self.name, run.view.output)

    def fate(self, run: Run) -> Fate:
        """What a later run did with this test."""
        scope, report = run.invocation.scope, run.report
        same_kind = not (run.families and self.families) or set(run.families) & set(self.families)
        if not same_kind or not paths.overlap(scope.root, self.scope.root):
            return "untouched"
        if not scope.by_name and summaries.shown_as("skipped", self.name, run.view.output):
            return "dodged"
        fewer = scope == self.scope and report.counted and report.passed + report.failed < self.executed
        if self._is_shown_to_pass(run) and (self.mended or not fewer):  # two tests may have one name
            return "ran"
        if self._is_outnumbered(run):
            return "ran"
        if not self._is_reached(run):
            return "untouched"
        if self._is_excluded(scope):
            return "dodged"
        if not self._is_selected(scope):
            return "untouched"
        if self.executed and self.tampered and not (self.mended or report.shows_runner):
            return "dodged"  # the task no longer runs its runner
        if not fewer or self.broken or run.families != self.families:
            return "ran"
        if run.invocation.command.startswith(f"{self.command} ") and not (self.tampered or self.weakened):
            return "untouched"  # an option that is not in the table has narrowed the run
        return "dodged" if self._lacks_a_fix() else "ran"

    def _lacks_a_fix(self) -> bool:
        return bool(self.tampered) or not self.mended

    def _is_shown_to_pass(self, run: Run) -> bool:
        """Another file or package may have a test of the same name."""
        output = run.view.output
        return summaries.shown_as("passed", self.name, output) and paths.name_of(self.unit) in output

    def _is_outnumbered(self, run: Run) -> bool:
        """Whether a narrower run passed as many tests as there were, and so this one, whose name was not shown."""
        scope = run.invocation.scope
        inside = all(map(self.scope.reaches, scope.places)) and not (self.scope.by_name or self.scope.parts)
        return inside and not (self.name or self.broken) and self.mended and 0 < self.executed <= run.report.passed

    def _is_reached(self, run: Run) -> bool:
        scope, addresses = run.invocation.scope, self.addresses
        if EVERY_EXTRA not in scope.extras and not set(self.scope.extras) - {EVERY_EXTRA} <= set(scope.extras):
            return False
        if self.unit in run.report.passed_units:
            return True
        if self.name and not self.unit and scope.names and self._is_selected(scope):
            return True
        if not all(map(self._is_in_part, scope.parts)) and not (self.broken and not self.unit):
            return False
        if any(map(scope.reaches, addresses)) or all(map(scope.reaches, self.scope.places)):
            return True
        given = {paths.name_of(place) for place in scope.places}
        if not addresses and self.files and given.issuperset(name.removesuffix(".py") for name in self.files):
            return True
        own = addresses or self.scope.places
        return self.broken and any(paths.within(place, folder) for place in scope.places for folder in own)

    def _is_in_part(self, part: str) -> bool:
        return part in self.parts or any(paths.fits(name, part) for name in self.files)

    def _is_picked_by(self, term: str) -> bool:
        """Filters see a test's name with or without its file, its suite and its subtest."""
        name = re.sub(" [›>] ", " ", self.name)
        spellings = (name, name.partition("/")[0], name.split("::")[-1], name.replace(" ", "."), f"{self.unit}::{name}")
        return any(matches(term, spelling) for spelling in spellings)

    def _is_selected(self, scope: Scope) -> bool:
        if not scope.names or self.broken or (self.scope.names and set(self.scope.names) <= set(scope.names)):
            return True
        return bool(self.name) and any(map(self._is_picked_by, scope.names))

    def _is_excluded(self, scope: Scope) -> bool:
        """Not every mark or filter shows in a name, so a new one counts where nothing else explains the pass."""
        if set(scope.marks) - set(self.scope.marks) and self._lacks_a_fix():
            return True
        added = set(scope.excludes) - set(self.scope.excludes)
        if added and not (self.mended and (self.name or self.unit)):
            return True
        return any(
            self._is_picked_by(term) or any(paths.within(own, address(term, scope.cwd)) for own in self.addresses)
            for term in added
        )


def failures_of(run: Run, receipt: Receipt, started: int, changes: int) -> list[Failure]:
    """One for each test that the run names, and a nameless one for the rest."""
    report, scope, output = run.report, run.invocation.scope, run.view.output[-6000:]
    keys = list(report.failures)
    if not keys or report.failed > len(keys) or len(keys) >= summaries.MAX_NAMES:
        keys.append(("", ""))
    mentioned = dict.fromkeys(messages.FILE_AND_LINE.findall(output))
    files = [name for name in mentioned if paths.is_test(name) or name.endswith(".rs")][:8]
    lines = ["".join(groups).strip()[:120] for groups in messages.FAILING_LINE.findall(output)]
    return [
        Failure(
            unit,
            name,
            scope,
            parts=[*scope.parts, *report.rerun],
            families=run.families,
            receipt=receipt,
            command=run.invocation.command,
            started=started,
            changes=changes,
            broken=bool(report.broken) and not name and (bool(unit) or not report.passed),
            files=[own] if paths.is_source(own := paths.name_of(unit).partition(":")[0]) else files,
            lines=lines if len(keys) <= len(lines) <= 5 else [],
            executed=report.passed + report.failed,
        )
        for unit, name in keys
    ]


def names_all(run: Run) -> bool:
    """Whether a failing run names every test that fails in its scope, so that the others passed."""
    report = run.report
    if report.unfinished or report.broken or report.rerun or not 0 < len(report.failures) < summaries.MAX_NAMES:
        return False
    if not all(name for _, name in report.failures):
        return False
    return report.failed <= len(report.failures) if report.counted else run.view.finished and not run.view.filters
