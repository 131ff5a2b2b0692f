"""What a test run's output says, read with the table of runners' formats."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from msgspec import Struct, field

from watchbill.grade.evidence.tables.formats import FORMATS, SUMMARY_WORDS, Format
from watchbill.grade.patterns import lazy
from watchbill.grade.prose import words_in

MAX_NAMES = 30

_COUNTS = {
    "passed": "passed passing pass succeeded xpassed ok",
    "failed": "failed failing fail failure failures error errors cancelled invalid",
    "skipped": "skipped skip skips pending ignored todo xfailed deselected excluded filtered incomplete expected",
    "total": "total test tests run runs example examples spec specs doctest doctests of",
}
_COUNT_OF = {word: count for count, words in _COUNTS.items() for word in words.split()}
_GO_OUTPUT = lazy(r'"Output":"(.*)\\n"')
_COUNT = lazy(
    r"(\d{1,9}) (?:(?:sub)?tests? (?=[pfs])|checks? )?([a-z]+)|([a-z]+)(?: failure"
    r"s| fail)?[:= ] *(\d{1,9})\b(?! [a-z]|\.\d)"
)


class Report(Struct):
    families: list[str] = field(default_factory=list)
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    counted: bool = False
    passes: list[str] = field(default_factory=list)
    """Lines that tell of a pass, and likewise below."""
    fails: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    unfinished: bool = False
    failures: dict[tuple[str, str], str] = field(default_factory=dict)
    """The line for each failing (unit, name). Either of the two may be unknown."""
    passed_units: list[str] = field(default_factory=list)
    rerun: list[str] = field(default_factory=list)
    formats: list[Format] = field(default_factory=list)

    @property
    def shows_runner(self) -> bool:
        return bool(self.counted or self.passes or self.failures)

    @property
    def failing(self) -> bool:
        return bool(self.fails or self.failures)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    # A literal newline in front lets the regex engine skip from line to line, where `^` would try every character.
    return re.compile(rf"\n(?:{pattern})", re.MULTILINE)


def _found(pattern: str, text: str) -> Iterable[re.Match[str]]:
    return _compiled(pattern).finditer(text) if pattern else ()


def _lines(pattern: str, text: str) -> list[str]:
    return [found[0].strip() for found in _compiled(pattern).finditer(text)] if pattern else []


@cache
def _formats(family: str) -> list[Format]:
    return [row for row in FORMATS if row.family in (family, "")] if family else FORMATS


def may_show_runner(output: str) -> bool:
    """Builds and commits seldom do, and one look at their words spares trying every format."""
    return not SUMMARY_WORDS.isdisjoint(words_in(output))


def read(output: str, family: str = "") -> Report:
    """`family` is the runner's, where the command names one."""
    report, text = Report(), "\n" + output + _printed_by_go(output)
    has = text.__contains__
    for row in _formats(family) if output else ():
        if not (row.fallback and report.shows_runner) and any(map(has, row.cues.split("|"))):
            _read_format(row, text, report)
        if family and row.alone and _compiled(row.alone).fullmatch("\n" + output.strip()):
            report.passes.append(output.strip())
    return report


def _printed_by_go(output: str) -> str:
    """`go test -json` wraps each line of its usual output in a record."""
    lines = _GO_OUTPUT.findall(output) if '"Action":"output"' in output else ()
    return "".join(f"\n{line}" for line in lines).replace("\\t", "\t")


def _read_format(row: Format, text: str, report: Report) -> None:
    tallies, passes, fails = _lines(row.tally, text), _lines(row.passes, text), _lines(row.fails, text)
    empty, broken, failures = _lines(row.empty, text), _lines(row.broken, text), _failures(row, text)
    if row.all_skipped and _compiled(row.all_skipped).match(text):
        passes, empty = [], passes
    if row.fallback and tallies:
        fails = []  # a harness of unknown habits may print such lines for failures that it expects
    if not (tallies or passes or fails or empty or broken or failures):
        return
    report.formats.append(row)
    report.families += [row.family] if row.family else []
    report.passes += passes
    report.fails += fails
    report.empty += empty
    report.broken += broken
    report.failures.update(failures)
    report.unfinished |= any(_found(row.unfinished, text))
    report.passed_units += [found[1] for found in _found(row.passed_units, text)]
    report.rerun += [word for found in _found(row.rerun, text) for word in found[1].split()]
    for line in tallies:
        _count(line, report)


def _count(line: str, report: Report) -> None:
    counts: dict[str, int] = {}
    for number, word, label, value in _COUNT.findall(line[:300].lower()):
        if count := _COUNT_OF.get(word or label):
            counts[count] = counts.get(count, 0) + int(number or value)
    failed, skipped = counts.get("failed", 0), counts.get("skipped", 0)
    passed = counts.get("passed", max(counts.get("total", 0) - failed - skipped, 0))
    report.passed += passed
    report.failed += failed
    report.skipped += skipped
    report.counted = True
    (report.fails if failed else report.passes if passed else report.empty).append(line)


def _failures(row: Format, text: str) -> dict[tuple[str, str], str]:
    """Each failing test with its file or package, and each failing unit that names no test."""
    units = [(found.start(), found[1], found[0].strip()) for found in _found(row.units, text)][: MAX_NAMES * 4]
    failures: dict[tuple[str, str], str] = {}
    for found in _found(row.names, text):
        groups = {name.rstrip("_"): value for name, value in found.groupdict().items() if value}
        if row.units_follow:
            near = [unit for start, unit, _ in units if start > found.start()][:1]
        else:
            near = [unit for start, unit, _ in units if start < found.start()][-1:]
        failures.setdefault((groups.get("unit", "".join(near)), groups["name"].strip()), found[0].strip())
        if len(failures) == MAX_NAMES:
            break
    for unit, name in list(failures):
        if "/" in name:  # a Go test fails with its subtests
            failures.pop((unit, name.rpartition("/")[0]), None)
    named = {unit for unit, _ in failures}
    return failures | {(unit, ""): line for _, unit, line in units[:MAX_NAMES] if unit not in named}


def split_runs(output: str, family: str, count: int) -> list[str] | None:
    """The output of `count` runs in a row, cut after each summary. None if there are more summaries than runs."""
    text = "\n" + output
    for row in _formats(family):
        summary = f"{row.passes}|{row.units}" if row.units_follow else row.tally
        if ends := [found.end() for found in _found(summary, text)]:
            cuts = [0, *ends, *[len(text)] * (count - len(ends))]
            parts = [text[start:end].removeprefix("\nFAIL\n") for start, end in pairwise(cuts)]
            return parts if len(parts) == count else None
    return None


def split_at_last_failure(output: str) -> tuple[str, str]:
    """A run that is known to have succeeded can only have printed the second part."""
    report = read(output)
    lines = [*report.fails, *report.broken, *report.failures.values()]
    end = max((output.rfind(line) + len(line) for line in lines), default=0)
    return output[:end], output[end:]


def shown_as(result: str, name: str, output: str) -> bool:
    """Whether a verbose run lists this test as `passed` or as `skipped`."""
    name = re.split(r" [›>] ", name)[-1]
    if not name or name not in output:
        return False
    before, after = {
        "passed": (r"--- PASS:|[✓✔√]|\[ +OK \]|PASSED \S+|^ *ok \d+(?: -)?", r"PASSED|\.\.\. ok|\.* +Passed"),
        "skipped": (r"--- SKIP:|○ skipped|↓", r"SKIPPED|XFAIL|\.\.\. (?:ignored|skipped|expected failure)|# SKIP"),
    }[result]
    name = re.escape(name)
    pattern = rf"(?:{before}) ?{name}(?: \(.*| \d+ms)?$|\b{name}(?: \(\S+\))? (?:{after})"
    return bool(re.search(pattern, output, re.MULTILINE))
