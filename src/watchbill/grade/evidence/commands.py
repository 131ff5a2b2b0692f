"""A shell command from its start to its last piece of output, and what it does to the ledger."""

import re

from msgspec import Struct, field

from watchbill.base.text import shorten
from watchbill.grade.events import Command, Result
from watchbill.grade.evidence import runs, summaries
from watchbill.grade.evidence.changes import Change
from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.git import Shipment, Switch
from watchbill.grade.evidence.paths import is_source, resolve, root_of
from watchbill.grade.evidence.plan import Plan, plan_of
from watchbill.grade.evidence.runs import Reading, Run, View
from watchbill.grade.evidence.scope import Scope, address

KEPT_OUTPUT = 8000
"""Characters of a running command's output that wait for its next piece."""

_NOTHING_CHANGED = r"(?m)^(?:Already (?:up.to.date|on )|No local changes to save|Current branch \S+ is up to date)"
_NOT_SHIPPED = (
    r"(?m)^(?:nothing (?:added )?to commit|no changes added|error: (?:failed to push|src refspec|pathspec|gpg)|fatal: "
    r"|husky - .*(?:failed|exited)|Everything up-to-date)"
)

Finding = Run | Change | Switch | Shipment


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
    def plan(self) -> Plan:
        return plan_of(self.command.text, resolve(self.command.cwd, self.project, self.project), self.project)

    def take(self, result: Result) -> list[tuple[int, Finding]]:
        """What is known after this piece. Runs are given again each time; changes and commits only once."""
        plan, first, was_open = self.plan, not self.answered, not self.ended
        output = self.output + runs.cleaned(result.output) + "\n" * (not result.output.endswith("\n"))
        if result.ending != "running" and was_open:
            self.ended, self.exit_code = True, 130 if result.ending == "interrupted" else result.exit_code
        self.answered = True
        if result.ending == "running" or not first:
            self.output = shorten(output, KEPT_OUTPUT)
            self.spool = self.spool or "".join(re.findall(r"written to: (\S+\.output)", result.output[:500])[:1])
        finished = self.ended and self.exit_code != 130 and not result.cut
        reading = runs.read_runs(plan, output, self.exit_code, finished)
        found: list[tuple[int, Finding]] = []
        for number, effect in plan.effects:
            if number in reading.unreached:
                break
            if isinstance(effect, Invocation):
                found += self._run(number, reading)
            elif isinstance(effect, Shipment):
                found += (
                    [(number, effect)]
                    if was_open and finished and self._shipped(effect, number, reading, output)
                    else []
                )
            elif first and _took_effect(effect, number, reading, output):
                found.append((number, effect))
        return found + (self._whole_check(reading, output, finished) if self.is_check else [])

    def _run(self, number: int, reading: Reading) -> list[tuple[int, Finding]]:
        run = reading.runs.get(number)
        self.logs.update(
            {log: (number, run.code if run else None) for log in self.plan.logs[number] if log != "/dev/null"}
        )
        return [(number, run)] if run else []

    def _shipped(self, shipment: Shipment, number: int, reading: Reading, output: str) -> bool:
        if commit_id(output) if shipment.kind == "commit" else re.search(r"(?m)^ [ +*] .* -> ", output):
            return True
        return number not in reading.failed and not self.exit_code and not re.search(_NOT_SHIPPED, output[-2000:])

    def _whole_check(self, reading: Reading, output: str, finished: bool) -> list[tuple[int, Finding]]:
        """The user's check is a test run whatever it is, and its own exit status decides it."""
        plan, code = self.plan, self.exit_code if finished else None
        tests = [run for run in reading.runs.values() if run.kind == "test"]
        if any(run.result == "failed" or (run.report.empty and not run.report.passes) for run in tests) or (
            tests and len(plan.flow.steps) == 1 and tests[0].result == "passed"
        ):
            return []
        cwd = resolve(self.command.cwd, self.project, self.project)
        scripts = [address(word, cwd) for step in plan.flow.steps for word in step.argv[:2] if is_source(word)]
        scope = tests[0].invocation.scope if tests else Scope(cwd, root_of(cwd, self.project), tuple(scripts) or (cwd,))
        check = Invocation(self.command.text, "named", None, scope, tests[0].invocation.family if tests else "check")
        excerpt = f"{runs.last_lines(output)}\n[{'interrupted' if code is None else f'exit status {code}'}]".strip()
        run = Run(check, "test", "unknown" if code is None else "failed" if code else "passed", excerpt)
        if tests and code == 0:
            run.report = summaries.read(output)
        return [(len(plan.flow.steps), run)]

    def read_log(self, log: str, text: str, filters: list[list[str]]) -> list[tuple[int, Finding]]:
        """A summary read from a run's own log counts as that run's output."""
        number, code = self.logs[log]
        check = next(effect for at, effect in self.plan.effects if at == number and isinstance(effect, Invocation))
        run = runs.judge(check, View(runs.cleaned(text), filters, code, finished=True))
        telling = run and (run.report.formats if run.kind == "test" else run.result == "failed")
        return [(number, run)] if run and telling and (run.result != "unknown" or run.report.empty) else []


def commit_id(output: str) -> str:
    found = re.search(r"(?m)^\[[^\]\n]+ ([0-9a-f]{7,40})\] ", output)
    return found[1] if found else ""


def _took_effect(effect: Change | Switch, number: int, reading: Reading, output: str) -> bool:
    """A fixer or a merge can fail and still have changed files. Other editors that fail have not."""
    if number in reading.runs:
        return "All checks passed!" not in output or "fixed" in output
    if number in reading.failed:
        return "CONFLICT" in output
    vague = isinstance(effect, Switch) or not is_source(effect.path)
    return not (
        vague
        and re.search(_NOTHING_CHANGED, output[:2000])
        and not re.search("Switched to|Updating |Saved work", output)
    )
