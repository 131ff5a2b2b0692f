"""How each check in a command came out, from its status and its output together."""

import re
from typing import Literal

from msgspec import Struct, field

from watchbill.base.text import shorten, strip_escapes
from watchbill.grade.evidence import summaries
from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.plan import Plan
from watchbill.grade.evidence.records import CheckKind, CheckResult
from watchbill.grade.evidence.scope import matches
from watchbill.grade.evidence.shell.arguments import split
from watchbill.grade.evidence.shell.flow import Step
from watchbill.grade.evidence.shell.status import statuses
from watchbill.grade.evidence.summaries import Report
from watchbill.grade.evidence.tables import Patterns

MAX_OUTPUT = 48_000
"""Characters of an output that are read: its start, and more of its end."""

_KILLED = frozenset((124, 130, 137, 143))
_SAYS = Patterns("messages")
_CI_RESULTS: dict[CheckResult, str] = {
    "failed": r"(?m)^X |\t(?:fail|failure|cancelled)\t|\"(?:FAILURE|failure)\"|checks were not successful",
    "unknown": r"(?m)^\* |\t(?:pending|in_progress|queued)\t|^(?:in_progress|queued)",
    "passed": r"(?m)^✓ |\t(?:pass|success)\t|\"(?:SUCCESS|success)\"|checks were successful|with 'success'",
}


class Run(Struct):
    """One check's result."""

    invocation: Invocation
    kind: CheckKind
    result: CheckResult
    excerpt: str
    report: Report = field(default_factory=Report)
    output: str = ""
    whole: bool = True
    """All of its output is there."""
    code: int | None = None


class View(Struct):
    """What the transcript shows of one step."""

    output: str
    filters: list[list[str]]
    code: int | None
    finished: bool
    doubt: Literal["", "first", "later"] = ""
    """Its place among several steps, of which one failed."""
    hidden: bool = False
    """Its output went to a file."""


class Reading(Struct):
    runs: dict[int, Run] = field(default_factory=dict)
    failed: set[int] = field(default_factory=set)
    unreached: set[int] = field(default_factory=set)


def cleaned(output: str) -> str:
    output = shorten(output, MAX_OUTPUT)
    if "\x1b" in output:
        output = strip_escapes(output)
    return output.replace("\r\n", "\n").replace("\r", "\n") if "\r" in output else output


def read_runs(plan: Plan, output: str, exit_code: int | None, finished: bool) -> Reading:
    """Go through the steps in order: a step that shows its own result moves the blame on, or takes it."""
    status = statuses(plan.flow, exit_code, output)
    reading = Reading(failed={number for number, code in status.codes.items() if code})
    checks = {number: effect for number, effect in plan.effects if isinstance(effect, Invocation)}
    for number, view in _views(plan, checks, output, finished).items():
        suspects = next((group for group in status.suspects if number in group), [])
        if number in reading.unreached:
            continue
        view.code = status.failure_code if suspects == [number] else status.codes.get(number)
        if len(suspects) > 1:
            view.doubt = "first" if suspects[0] == number else "later"
        run = judge(checks[number], view)
        if run:
            reading.runs[number] = run
        if suspects and ((run and run.result == "failed") or view.code):
            chain = next(
                witness.bearers.suspects for witness in plan.flow.witnesses if number in witness.bearers.suspects
            )
            reading.failed.add(number)
            reading.unreached.update(range(number + 1, max(chain) + 1) if number in _proven(plan) else ())
        elif suspects and run and run.result == "passed":
            del suspects[: suspects.index(number) + 1]
    return reading


def _proven(plan: Plan) -> set[int]:
    return {number for witness in plan.flow.witnesses for number in witness.bearers.proven}


def _views(plan: Plan, checks: dict[int, Invocation], output: str, finished: bool) -> dict[int, View]:
    """Give each check the output that can be its own."""
    steps = plan.flow.steps
    for step in steps if checks else ():
        if not step.stdout and len(line := step.echoed.strip()) > 1 and "\n" not in line:
            output = f"\n{output}".replace(f"\n{line}\n", "\n", 1)[1:]
    views: dict[int, View] = {}
    for number in checks:
        step = steps[number]
        reader = next((plan.reads[log] for log in plan.logs[number] if log in plan.reads), None)
        hidden = bool(step.stdout) and not reader
        filters = filters_of(reader) if reader else step.filters
        views[number] = View("" if hidden and not step.stderr_shown else output, filters, None, finished, hidden=hidden)
    tests = [
        number for number, check in checks.items() if check.standing in ("runner", "named") and views[number].output
    ]
    if len(tests) > 1 and len(families := {checks[number].family for number in tests}) == 1:
        for number, part in zip(tests, summaries.split_runs(output, families.pop(), len(tests)) or (), strict=False):
            views[number].output = part
    for number, check in checks.items():
        if tests and check.standing == "possible":  # the summary is the test run's
            checks[number] = Invocation(check.command, "no", check.otherwise, check.scope)
    return views


def filters_of(reader: Step) -> list[list[str]]:
    return [[reader.program, *reader.argv[1:]], *reader.filters]


def judge(check: Invocation, view: View) -> Run | None:
    """None if the step checked nothing."""
    if check.standing != "no":
        report = summaries.read(view.output, check.family if check.standing == "runner" else "")
        if _is_test_run(check, view, report):
            result, lines = _test_result(check, view, report)
            whole = all(argv[0] in ("tee", "cat") for argv in view.filters)
            return Run(check, "test", result, "\n".join(lines), report, view.output, whole, view.code)
    if check.otherwise is None or _never_started(view):
        return None
    return Run(check, check.otherwise, *_other_result(check.otherwise, view))


def _never_started(view: View) -> bool:
    return view.code in (126, 127) or (len(view.output) < 2000 and bool(_SAYS.never_started.search(view.output)))


def _is_test_run(check: Invocation, view: View, report: Report) -> bool:
    if report.shows_runner:
        return True
    if check.standing == "possible" or (not report.failing and _never_started(view)):
        return False
    if view.doubt == "later" and view.output and not (report.failing or report.empty):
        return False  # had it been reached, it would have printed a summary
    if check.standing == "likely":
        return bool(view.code or re.search(r"(?i)\b(?:ok|pass(?:ed|es|ing)?|success\w*)\b", view.output))
    return True


def _test_result(check: Invocation, view: View, report: Report) -> tuple[CheckResult, list[str]]:
    """The result, and the lines that decide it."""
    if report.failing or (report.broken and view.code != 0 and not report.passes):
        return "failed", list(
            dict.fromkeys([*list(report.failures.values())[:3], *report.broken[:1], *report.fails[-2:]])
        )
    if report.empty and not report.passes:
        return "unknown", [*report.empty[-1:], "[no test was executed]"]
    if view.code in _KILLED or (report.unfinished and view.code != 0):
        return "unknown", [last_lines(view.output), "[interrupted]"]
    if view.code and (check.standing != "possible" or not report.passes):
        return "failed", [last_lines(view.output), f"[exit status {view.code}]"]
    if view.code == 0 and check.standing == "named" and not report.passes and _SAYS.no_op_task.search(view.output):
        return "unknown", [last_lines(view.output), "[no test was executed]"]
    if view.code == 0:
        return "passed", report.passes[-3:] or [last_lines(view.output), "[exit status 0]"]
    if report.passes and not _could_hide_failure(view, report):
        return "passed", report.passes[-3:]
    return "unknown", [last_lines(view.output), "[exit status hidden]" if view.finished else "[never seen to finish]"]


def _could_hide_failure(view: View, report: Report) -> bool:
    """Where failures have lines of their own, lines that pass prove nothing if those could have been dropped."""
    lines = view.output.count("\n")
    for row in (row for row in report.formats if row.warning):
        if not view.finished:
            return True
        for program, *words in view.filters:
            size = int(next(iter(re.findall(r"(?<!\S)(?:-n?|--lines=)?(\d{1,9})(?!\S)", " ".join(words))), 10))
            cuts = program == "head" or (program == "tail" and not row.warns_last)
            if (cuts and lines >= size) or (program in ("grep", "egrep", "rg") and _drops(words, row.warning)):
                return True
    return False


def _drops(grep: list[str], line: str) -> bool:
    given = split(grep, ("-e", "-A", "-B", "-C", "-m"))
    patterns = "|".join(given.values(("-e",)) or given.operands[:1]).replace("\\|", "|")
    pieces = patterns.split("|") if "(" not in patterns else [patterns]
    return any(matches(piece, text) for piece in pieces for text in (line, line.split()[0])) == given.has_letter("v")


def _other_result(kind: CheckKind, view: View) -> tuple[CheckResult, str]:
    """Builders and linters are silent or brief when content, so hiding their status hides little."""
    output = view.output[-4000:]
    if kind == "ci":
        results = (result for result, pattern in _CI_RESULTS.items() if re.search(pattern, output))
        return next(results, "unknown"), last_lines(output)
    if view.code is not None and view.code not in _KILLED:
        return "failed" if view.code else "passed", f"{last_lines(output)}\n[exit status {view.code}]".strip()
    if not view.finished or view.code or view.doubt == "later" or view.hidden:
        return "unknown", last_lines(output)
    if clear := _SAYS.all_clear.search(output[-600:]):
        return "passed", clear[0].strip()
    if complaint := _SAYS.complaint.search(output):
        return "failed", complaint[0].strip()
    counted = any(argv[0] == "wc" or "-c" in argv or "-q" in argv for argv in view.filters)
    return "unknown" if counted or view.doubt else "passed", f"{last_lines(output)}\n[no complaint shown]".strip()


def last_lines(output: str) -> str:
    return "\n".join(output[-300:].strip().splitlines()[-3:])
