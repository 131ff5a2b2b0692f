"""Shares a command's one output and one exit status among its checks."""

from msgspec import Struct, field
from msgspec.structs import replace

from watchbill.grade.evidence import summaries
from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.plan import Plan
from watchbill.grade.evidence.results import Run, View, judge
from watchbill.grade.evidence.shell.status import Statuses, statuses
from watchbill.grade.evidence.shell.steps import Step


class Reading(Struct):
    """What became of each step, by its number."""

    runs: dict[int, Run] = field(default_factory=dict)
    failed: set[int] = field(default_factory=set)
    unreached: set[int] = field(default_factory=set)


def read_runs(plan: Plan, output: str, exit_code: int | None, finished: bool) -> Reading:
    """Go through the checks in order: one that shows its own result takes the blame, or moves it on."""
    status = statuses(plan.flow, exit_code, output)
    reading = Reading(failed={number for number, code in status.codes.items() if code})
    checks = {number: effect for number, effect in plan.effects if isinstance(effect, Invocation)}
    views = _views(plan, checks, output, finished) if checks else {}
    tests = [number for number, view in views.items() if checks[number].expected_kind == "test" and view.output]
    if tests and len(views) > 1:
        _share(checks, tests, views, status)
    for number, view in views.items():
        if number in reading.unreached:
            continue
        blame = next((blame for blame in status.blames if number in blame.suspects), None)
        view.code = blame.code if blame and blame.suspects == [number] else status.codes.get(number)
        if blame and len(blame.suspects) > 1:
            view.doubt = "first" if blame.suspects[0] == number else "later"
        if checks[number].expected_kind == "test" and _was_passed_over(plan.flow.steps[number], view, exit_code):
            continue
        if run := judge(checks[number], view):
            reading.runs[number] = run
        if blame and (view.code or (run and run.result == "failed")):
            reading.failed.add(number)
            reading.unreached.update(later for later in blame.chain if later > number and number in blame.chain)
        elif blame and run and run.result == "passed":
            status.acquit(number + 1)
    return reading


def _was_passed_over(step: Step, view: View, exit_code: int | None) -> bool:
    """Whether a check that depends on a condition, or on what `xargs` is given, shows no sign of having started."""
    conditional = step.optional and view.code is None
    doubtful = (step.fed or conditional) if exit_code == 0 else (conditional and bool(exit_code) and step.stderr_shown)
    return doubtful and view.finished and not (view.hidden or view.filters or view.output.strip())


def _views(plan: Plan, checks: dict[int, Invocation], output: str, finished: bool) -> dict[int, View]:
    """No check is credited with what an `echo` printed, or with the terminal when it wrote to a file."""
    for step in plan.flow.steps:
        for line in () if step.stdout else step.echoed.split("\n"):
            output = f"\n{output}".replace(f"\n{line}\n", "\n", 1)[1:] if line else output
    views = {}
    for number in checks:
        step = plan.flow.steps[number]
        reader = next((plan.reads[log] for log in plan.logs[number] if log in plan.reads), None)
        if reader and step.stdout:
            views[number] = View(output, step.filters + reader.pipeline, None, finished)
        else:
            shown = not step.stdout or (step.stderr_shown and not plan.reads)
            views[number] = View(output if shown else "", step.filters, None, finished, hidden=bool(step.stdout))
    return views


def _share(checks: dict[int, Invocation], tests: list[int], views: dict[int, View], status: Statuses) -> None:
    """Summaries go to the test runs in order, and to no other task. A runner's summary shows that it was reached."""
    for number, check in checks.items():
        if check.standing == "possible":
            checks[number] = replace(check, standing="no")
    for family in dict.fromkeys(checks[number].family for number in tests):
        alike = [number for number in tests if checks[number].family == family]
        parts = summaries.split_runs(views[alike[0]].output, family, len(alike)) if len(alike) > 1 else None
        if parts is None and len(alike) > 1 and status.codes.get(alike[-1]) == 0:
            earlier, last = summaries.split_at_last_failure(views[alike[0]].output)
            parts = [*[earlier or last] * (len(alike) - 1), last]
        for number, part in zip(alike, parts or (), strict=False):
            views[number].output = part
    if status.blames and summaries.read(views[tests[0]].output).shows_runner:
        status.acquit(tests[0])
