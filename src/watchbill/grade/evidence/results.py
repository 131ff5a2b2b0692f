"""How one check came out, from its status and its output together."""

import re
from itertools import filterfalse
from typing import Literal

from msgspec import Struct, field

from watchbill.base.text import shorten, strip_escapes
from watchbill.grade.evidence import summaries
from watchbill.grade.evidence.checks import Invocation
from watchbill.grade.evidence.records import CheckKind, CheckResult
from watchbill.grade.evidence.scope import matches
from watchbill.grade.evidence.shell.arguments import split
from watchbill.grade.evidence.summaries import Report
from watchbill.grade.evidence.tables import messages

MAX_OUTPUT = 48_000
"""Characters of an output that are read: its start, and more of its end."""

INTERRUPTED = 130
_KILLED = frozenset((124, INTERRUPTED, 137, 143, -2, -9, -15))
"""By a time limit or a signal, as the shell reports it and as Python does."""
_BRIEF = 2000
"""A program that never got to work prints less than this."""


class View(Struct):
    """What the transcript shows of one step."""

    output: str
    filters: list[list[str]]
    """The commands that the output came through."""
    code: int | None
    finished: bool
    doubt: Literal["", "first", "later"] = ""
    """Its place among several steps, of which one failed."""
    hidden: bool = False
    """Its output went to a file."""


class Run(Struct):
    invocation: Invocation
    kind: CheckKind
    result: CheckResult
    excerpt: str
    view: View
    report: Report = field(default_factory=Report)

    @property
    def families(self) -> list[str]:
        return self.report.families or ([self.invocation.family] if self.invocation.family else [])


def cleaned(output: str) -> str:
    output = shorten(output, MAX_OUTPUT)
    if "\x1b" in output:
        output = strip_escapes(output)
    return output.replace("\r\n", "\n").replace("\r", "\n") if "\r" in output else output


def last_lines(output: str) -> str:
    return _excerpt(output[-300:].strip().splitlines()[-3:])


def _excerpt(lines: list[str]) -> str:
    """Each line once, and no banner: it may be evidence, but tells a reader nothing."""
    return "\n".join(filterfalse(messages.BANNER.match, dict.fromkeys(lines)))


def judge(check: Invocation, view: View) -> Run | None:
    """None if the step checked nothing."""
    if view.code == 0 and (check.forgives or (check.standing == "named" and messages.FORGIVEN.search(view.output))):
        view.code = None
    if check.standing != "no" and (check.standing != "possible" or summaries.may_show_runner(view.output)):
        if check.standing != "runner" or view.filters:
            view.output = messages.LINE_PREFIX.sub("", view.output)
        report = summaries.read(view.output, check.family if check.standing == "runner" else "")
        if _is_test_run(check, view, report):
            result, lines = _test_result(check, view, report)
            return Run(check, "test", result, _excerpt(lines) or last_lines(view.output), view, report)
    if check.otherwise is None or (view.code != 0 and _never_started(view)):
        return None
    outcome = _ci_result(view.output[-4000:]) if check.otherwise == "ci" else _other_result(view)
    return Run(check, check.otherwise, *outcome, view)


def _briefly_says(pattern: re.Pattern[str], view: View) -> bool:
    return len(view.output) < _BRIEF and pattern.search(view.output) is not None


def _never_started(view: View) -> bool:
    return view.code in (126, 127) or _briefly_says(messages.NEVER_STARTED, view)


def _is_test_run(check: Invocation, view: View, report: Report) -> bool:
    if report.shows_runner:
        return True
    if check.standing == "possible" or _never_started(view):
        return False
    if view.doubt == "later" and view.output.strip() and not (report.failing or report.empty):
        return False  # had it been reached, it would have printed a summary
    return check.standing != "likely" or bool(view.code or messages.CONTENT.search(view.output))


def _test_result(check: Invocation, view: View, report: Report) -> tuple[CheckResult, list[str]]:
    """The result, and the lines that decide it."""
    tail = last_lines(view.output)
    if not report.passes and not any(name for _, name in report.failures) and _briefly_says(messages.MISUSED, view):
        return "unknown", [tail, "[no test was executed]"]
    if report.failing or (report.broken and view.code != 0 and not report.passes):
        return "failed", [*list(report.failures.values())[:3], *report.broken[:1], *report.fails[-2:]]
    if not report.passes and view.finished and (report.empty or messages.NO_OP_TASK.search(view.output[:300])):
        return "unknown", [*(report.empty[-1:] or [tail]), "[no test was executed]"]
    if view.code in _KILLED or (report.unfinished and view.code != 0):
        return "unknown", [tail, "[interrupted]"]
    if view.code == 0:
        return "passed", report.passes[-3:] or [tail, "[exit status 0]"]
    # A task of another name may have failed at something other than its tests.
    if check.standing != "possible" or not report.passes:
        if view.code:
            return "failed", [tail, f"[exit status {view.code}]"]
        if check.standing != "runner" and not view.doubt and (told := messages.TASK_FAILED.search(view.output[-600:])):
            return "failed", [told[0]]
    one_package = len(check.scope.targets) == 1 and check.scope.targets[0].endswith(".go")
    if (
        report.passes
        and not any(map(_rewrites, view.filters))
        and (one_package or not _could_hide_failure(view, report))
    ):
        return "passed", report.passes[-3:]
    return "unknown", [tail, "[exit status hidden]" if view.finished else "[never seen to finish]"]


def _could_hide_failure(view: View, report: Report) -> bool:
    """Where failures have lines of their own, lines that pass prove nothing if those could have been dropped."""
    for row in (row for row in report.formats if row.warning):
        if not view.finished or any(_drops(argv, row.warning, row.warns_last, view.output) for argv in view.filters):
            return True
    return False


def _rewrites(argv: list[str]) -> bool:
    """Whether a filter could have cut "1 failed, " out of a summary's line."""
    program, given, text = argv[0], split(argv[1:]), " ".join(argv[1:]).lower()
    if program in ("grep", "egrep", "rg"):
        return given.has_letter("o") and "fail" not in text
    return any(
        sign in text
        for sign in {"sed": ("s/.*", "fail.*//", "failed//"), "cut": ("-f",), "awk": ("print $",)}.get(program, ())
    )


def _drops(argv: list[str], line: str, comes_last: bool, output: str) -> bool:
    """Whether a filter that gave this output could have kept back a line like this one."""
    program, *words = argv
    if program in ("grep", "egrep", "rg"):
        given = split(words, "-e -A -B -C -m")
        pattern = "|".join(given.values("-e") or given.operands[:1]).replace("\\|", "|")
        pieces = [pattern] if "(" in pattern else pattern.split("|")
        kept = any(matches(piece, text) for piece in pieces for text in (line, line.split()[0]))
        return kept == given.has_letter("v") or given.has_letter("m") or given.has("--max-count")
    if program in ("head", "sed") or (program == "tail" and not comes_last):
        sizes = re.findall(r"\d{1,9}", " ".join(words))
        return output.count("\n") >= int(sizes[-1] if sizes else 10)
    return program in ("awk", "sort")


def _ci_result(output: str) -> tuple[CheckResult, str]:
    if messages.CI_FAILED.search(output):
        return "failed", last_lines(output)
    passed = messages.CI_PASSED.search(output) and not messages.CI_PENDING.search(output)
    return "passed" if passed else "unknown", last_lines(output)


def _other_result(view: View) -> tuple[CheckResult, str]:
    """Builders and linters speak up when they object, so hiding their status hides little."""
    tail = last_lines(view.output)
    if view.code is not None and view.code not in _KILLED:
        return "failed" if view.code else "passed", f"{tail}\n[exit status {view.code}]"
    if not view.finished or view.code or view.hidden:
        return "unknown", tail
    output = view.output[-4000:].lower()
    if not messages.ALL_CLEAR.search(output[-600:]) and messages.COMPLAINT.search(output):
        return "unknown" if view.doubt == "later" else "failed", tail
    counted = any(argv[0] == "wc" or "-c" in argv or "-q" in argv for argv in view.filters)
    return "unknown" if counted or view.doubt else "passed", f"{tail}\n[no complaint shown]"
