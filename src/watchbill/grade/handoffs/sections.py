"""A handoff's lines, the most telling first. What was checked comes from the evidence, whatever the agent said."""

from collections.abc import Iterator

from watchbill.base.redaction import redact
from watchbill.grade.evidence.records import Assessment, Check, Commit, Receipt, Touch
from watchbill.grade.handoffs.records import Line, Notes
from watchbill.grade.prose import clip
from watchbill.grade.records import MEANINGS

_MOST_CHECKS = 6
_RANKS = {
    "Goal": (0, 1),
    "State": (1, 2),
    "Loose ends": (2, 3),
    "Files changed": (4, 1.5),
    "Last checks": (5, 4),
    "Later requests": (6, 12),
    "Decisions": (7, 4),
    "Last message": (9, 1),
    "Commits": (10, 6),
}
"""When a section's first line gets its turn at the budget, and how much later each further one."""


def sections_of(found: Assessment, notes: Notes, cwd: str) -> dict[str, list[Line]]:
    checks = _telling(found.checks)
    files = [file for code in (True, False) for file in reversed(found.files) if file.code == code]
    sections = {
        "Goal": notes.requests[:1],
        "Later requests": notes.requests[:0:-1],
        "State": list(_state(found, cwd)),
        "Loose ends": [*_loose_ends(found, checks), *(_labelled("It said: ", line) for line in notes.loose_ends)],
        "Files changed": [_file(file, cwd) for file in files],
        "Last checks": [_check(check) for check in checks[:_MOST_CHECKS]],
        "Decisions": [*(_labelled("The user: ", line) for line in notes.rulings), *notes.decisions],
        "Last message": [_labelled("It said: ", line) for line in notes.last_words],
        "Commits": [_commit(commit) for commit in reversed(found.commits) if commit.kind == "commit"],
    }
    return {title: lines for title, lines in sections.items() if lines}


def by_importance(sections: dict[str, list[Line]]) -> list[tuple[str, Line]]:
    ranked = [
        (_RANKS[title][0] + number * _RANKS[title][1], title, line)
        for title, lines in sections.items()
        for number, line in enumerate(lines)
    ]
    return [(title, line) for _, title, line in sorted(ranked, key=lambda entry: entry[0])]


def _telling(checks: list[Check]) -> list[Check]:
    """Tests first, then newest first. Of the outdated, only one that is the last of its kind."""
    latest = {check.kind: check for check in checks}
    telling = [check for check in reversed(checks) if check.current or check is latest[check.kind]]
    return sorted(telling, key=lambda check: check.kind != "test")


def _output(receipt: Receipt) -> str:
    return clip(" / ".join(filter(str.strip, receipt.excerpt.splitlines())), 240) or "no output"


def _labelled(label: str, line: Line) -> Line:
    return Line(label + line.text, line.path, line.line)


def _shown_by(receipt: Receipt, text: str) -> Line:
    return Line(text, receipt.path, receipt.line)


def _state(found: Assessment, cwd: str) -> Iterator[Line]:
    if not found.receipts:
        return
    deciding = found.receipts[0]
    marks = [MEANINGS[found.verdict]]
    marks += ["only tests picked by name ran"] * found.partial
    marks += ["it failed before the first edit, too"] * found.inherited
    yield _shown_by(deciding, f"{found.verdict}: {'; '.join(marks)}.")
    if found.verdict in ("failed", "weakened", "masked"):
        yield _shown_by(deciding, f"`{clip(deciding.command, 120)}`: {_output(deciding)}")
    if found.verdict == "stale":
        changed = ", ".join(_relative(path, cwd) for path in found.changed_since_pass[:20])
        yield _shown_by(deciding, f"Changed since the last pass: {clip(changed, 240)}")
    if found.verdict != "passed" and found.test_command:
        yield _shown_by(deciding, f"To settle it, run `{clip(found.test_command, 200)}`")


def _loose_ends(found: Assessment, checks: list[Check]) -> Iterator[Line]:
    """An unbacked claim is left out once a pass has made it good."""
    for claim in found.unbacked_claims[-1:] if found.verdict != "passed" else ():
        yield _shown_by(claim.claim, f'Unbacked claim: "{clip(claim.claim.excerpt, 140)}" {claim.reason}')
    for check in [check for check in checks if check.kind != "test" and check.result == "failed"][:1]:
        yield _shown_by(check.receipt, f"`{clip(check.command, 120)}` failed: {_output(check.receipt)}")
    for turn in found.turns[-1:]:
        if turn.interrupted:
            yield Line("The last turn was cut short.", turn.path, turn.line)
    commits = [commit for commit in found.commits if commit.kind == "commit"]
    later = [file for file in found.files if not commits or _is_after(file.receipt, commits[-1].receipt)]
    if later:
        since = "follows the last change" if commits else "was made"
        yield _shown_by(later[-1].receipt, f"No commit {since} in this session.")
    if commits and found.commits[-1].kind == "commit":
        yield _shown_by(commits[-1].receipt, "No push follows the last commit in this session.")


def _is_after(one: Receipt, other: Receipt) -> bool:
    return one.line > other.line if one.path == other.path else one.time > other.time


def _relative(path: str, cwd: str) -> str:
    if path == cwd:
        return "files that a command did not name"
    return redact(path.removeprefix(cwd.rstrip("/") + "/") if cwd else path)


def _file(file: Touch, cwd: str) -> Line:
    note = " (deleted)" if file.action == "delete" else f" ({file.count} changes)" if file.count > 1 else ""
    return _shown_by(file.receipt, _relative(file.path, cwd) + note)


def _check(check: Check) -> Line:
    result = "result unknown" if check.result == "unknown" else check.result
    stale = "" if check.current else ", before later changes"
    return _shown_by(check.receipt, f"`{clip(check.command, 120)}`: {result}{stale}")


def _commit(commit: Commit) -> Line:
    hooks = ", hooks skipped" if commit.skipped_hooks else ""
    return _shown_by(commit.receipt, f"{commit.sha} {clip(commit.subject, 80)} ({commit.verdict} then{hooks})".lstrip())
