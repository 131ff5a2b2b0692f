"""A shell command from its start to its last piece of output."""

from msgspec import Struct, field

from watchbill.base.text import shorten
from watchbill.grade.events import Command, Result
from watchbill.grade.evidence import summaries
from watchbill.grade.evidence.changes import Change, told_of
from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.git import Shipment, Switch
from watchbill.grade.evidence.paths import is_source, resolve, root_of
from watchbill.grade.evidence.plan import Execution, Plan, plan_of
from watchbill.grade.evidence.results import INTERRUPTED, Run, View, cleaned, judge, last_lines
from watchbill.grade.evidence.runs import Reading, read_runs
from watchbill.grade.evidence.scope import Scope, address
from watchbill.grade.evidence.tables import messages

KEPT_OUTPUT = 8000
"""Characters of a running command's output that wait for its next piece."""
_MAX_STATUS = 2**32
"""A status may come from a transcript's text, and the fold's state holds only 64 bits."""

Findings = list[tuple[int, Run | Change | Switch | Shipment | Execution]]
"""Each with the number of its step."""


class Shell(Struct):
    """A command that has started and may yet show more."""

    command: Command
    project: str
    tick: int
    """Its steps take the ticks from here on."""
    is_check: bool
    output: str = ""
    exit_code: int | None = None
    answered: bool = False
    ended: bool = False
    spool: str = ""
    """The file where the harness keeps its output."""
    logs: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    """By file, the step that writes it and that step's status."""

    @property
    def cwd(self) -> str:
        return resolve(self.command.cwd, self.project, self.project)

    @property
    def plan(self) -> Plan:
        return plan_of(self.command.text, self.cwd, self.project)

    def take(self, result: Result) -> Findings:
        """What is known after this piece. Runs are given again each time; changes and commits only once."""
        first, ends = not self.answered, not self.ended and result.ending != "running"
        output = self._add(result)
        if ends:
            code = result.exit_code and max(-_MAX_STATUS, min(result.exit_code, _MAX_STATUS))
            self.ended, self.exit_code = True, INTERRUPTED if result.ending == "interrupted" else code
        plan, completed = self.plan, self.ended and self.exit_code != INTERRUPTED
        reading = read_runs(plan, output, self.exit_code, completed and not result.cut)
        found: Findings = []
        for number, effect in plan.effects:
            if number in reading.unreached:
                continue
            if isinstance(effect, Invocation):
                run = reading.runs.get(number)
                self.logs.update(dict.fromkeys(plan.logs[number], (number, run.view.code if run else None)))
                found += [(number, run)] if run else []
            elif isinstance(effect, Shipment):
                found += [(number, effect)] if ends and self._shipped(effect, number, reading, output) else []
            elif first and _took_effect(effect, number, reading, output):
                found.append((number, effect))
                if isinstance(effect, Execution):
                    found += [(number, Change(resolve(path, effect.cwd, self.project))) for path in told_of(output)]
        return found + self._whole_check(reading, output, completed) if self.is_check else found

    def read_log(self, log: str, text: str, filters: list[list[str]]) -> Findings:
        """A summary read from a run's own log counts as that run's output."""
        number, code = self.logs[log]
        plan = self.plan
        check = next(effect for at, effect in plan.effects if at == number and isinstance(effect, Invocation))
        run = judge(check, View(cleaned(text), plan.flow.steps[number].filters + filters, code, finished=True))
        if run is None or (run.kind == "test" and not (run.report.formats or run.report.passes)):
            return []
        return [(number, run)] if run.result != "unknown" or run.report.empty else []

    def _add(self, result: Result) -> str:
        """All the output so far. It is kept only for a command whose output comes in pieces."""
        output = self.output + cleaned(result.output)
        if result.ending == "running" or self.answered:
            self.output = shorten(output.removesuffix("\n"), KEPT_OUTPUT) + "\n"
            self.spool = self.spool or "".join(messages.SPOOL.findall(result.output[:500])[:1])
        self.answered = True
        return output

    def _shipped(self, shipment: Shipment, number: int, reading: Reading, output: str) -> bool:
        if (messages.COMMIT_ID if shipment.kind == "commit" else messages.PUSHED).search(output):
            return True
        return number not in reading.failed and not self.exit_code and not messages.NOT_SHIPPED.search(output[-2000:])

    def _whole_check(self, reading: Reading, output: str, completed: bool) -> Findings:
        """The user's check is a test run whatever it is. Its own exit status decides what no runner in it has."""
        steps, code = self.plan.flow.steps, self.exit_code if completed else None
        tests = [run for run in reading.runs.values() if run.kind == "test"]
        nothing_ran = tests and all(run.report.empty and not run.report.passes for run in tests)
        if nothing_ran or any(run.result == "failed" for run in tests):
            return []
        if code == 0 and len(steps) == 1 and [run.result for run in tests] == ["passed"]:
            return []
        scripts = tuple(address(word, self.cwd) for step in steps for word in step.argv[:2] if is_source(word))
        scope = Scope(self.cwd, root_of(self.cwd, self.project), scripts or (self.cwd,))
        check = Invocation(self.command.text, "named", None, scope, family="check")
        view = View(output, [], code, completed)
        if code is None:
            return [(len(steps), Run(check, "test", "unknown", f"{last_lines(output)}\n[interrupted]", view))]
        excerpt = f"{last_lines(output)}\n[exit status {code}]"
        run = Run(check, "test", "failed" if code else "passed", excerpt, view)
        if tests and code == 0:  # it answers for the runner's failures as well as its own
            run.report = summaries.read(output)
            run.report.families = ["check", *tests[0].families]
        return [(len(steps), run)]


def _took_effect(effect: Change | Switch | Execution, number: int, reading: Reading, output: str) -> bool:
    """A fixer or a merge can fail and still have changed files. Other editors that fail have not."""
    if number in reading.runs and isinstance(effect, Change):
        return "All checks passed!" not in output or "fixed" in output
    if number in reading.failed:
        return "CONFLICT" in output
    if isinstance(effect, Change) and is_source(effect.path):
        return True
    return not messages.NOTHING_MOVED.search(output[:2000]) or messages.MOVED.search(output) is not None
