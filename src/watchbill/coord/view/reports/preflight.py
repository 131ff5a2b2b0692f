"""Preflight: whether it is safe to start work. It is ok when no check fails."""

import re
from collections.abc import Callable, Iterator

from watchbill.coord.records import cut
from watchbill.coord.view.follow_ups import unfolded
from watchbill.coord.view.reports.brief import next_actions
from watchbill.coord.view.reports.findings import Finding, Issue, Report, Status
from watchbill.coord.view.reports.survey import Survey

Outcome = tuple[Status, str]

_ISSUE_CODES: dict[tuple[str, Status], str] = {
    ("view_present", "fail"): "view_missing",
    ("manifest", "fail"): "manifest_invalid",
    ("manifest_freshness", "warn"): "manifest_stale",
    ("git_dirty", "warn"): "git_dirty",
    ("active_signals", "warn"): "active_signals",
    ("active_run", "warn"): "active_run",
    ("task_prose_blockers", "warn"): "task_prose_blockers",
    ("policy", "fail"): "policy_invalid",
    ("policy", "warn"): "policy_missing",
    ("view_success", "fail"): "view_success_below_required",
}
_WAITS_FOR = re.compile(r"(?:blocked (?:by|on)|depends on|waiting (?:for|on))\b(.{0,200})", re.IGNORECASE)


def preflight(survey: Survey) -> Report:
    checks = list(_findings(survey))
    issues = [
        Issue("error" if check.status == "fail" else "warning", code, check.summary)
        for check in checks
        if (code := _ISSUE_CODES.get((check.id, check.status)))
    ]
    return Report(all(check.status != "fail" for check in checks), checks, issues, next_actions(survey))


def _findings(survey: Survey) -> Iterator[Finding]:
    if not survey.present:
        yield Finding("view_present", "fail", "There is no view yet.")
        return
    yield Finding("view_present", "pass", "The view exists.")
    _ = survey.uncommitted  # First, so that git works while the files are compared.
    for id, check in _CHECKS.items():
        if outcome := check(survey):
            yield Finding(id, *outcome, details=survey.success if id == "view_success" else None)


def _warn_of(items: list[str], fault: str, otherwise: str) -> Outcome:
    return ("warn", f"{fault}: {cut(', '.join(items), 200)}.") if items else ("pass", otherwise)


def _manifest(survey: Survey) -> Outcome:
    if survey.manifest:
        return "pass", f"The manifest lists {len(survey.manifest.files):,} files."
    return "fail", survey.manifest_error.cause if survey.manifest_error else "There is no manifest."


def _freshness(survey: Survey) -> Outcome | None:
    if survey.too_old:
        return "warn", "The manifest is older than the policy allows."
    drift = survey.scan.changed + survey.scan.added + survey.scan.removed
    return _warn_of(drift, "Changed since the last sync", "It matches the disk.") if survey.manifest else None


def _git(survey: Survey) -> Outcome:
    if survey.uncommitted is None:
        return "skipped", "This is not a git repo."
    return _warn_of(survey.uncommitted.tracked, "Not committed", "Tracked files are committed.")


def _leases(survey: Survey) -> Outcome:
    return _warn_of([f"{lease.target} ({lease.owner})" for lease in survey.leases], "Leased", "Nothing is leased.")


def _run(survey: Survey) -> Outcome:
    return _warn_of([survey.own_run.goal] if survey.own_run else [], "Your run goes on", "You have no run.")


def _legacy_handoffs(survey: Survey) -> Outcome:
    waiting = [handoff.id[:8] for handoff in unfolded(survey.view.legacy_handoffs.all(), survey.tasks)]
    return _warn_of(waiting, "A sync will make tasks of these handoffs", "No legacy handoff is waiting.")


def _prose_blockers(survey: Survey) -> Outcome:
    unfinished = {task.id[:8].lower(): task for task in survey.tasks if not task.finished}
    unlinked = [
        f"{short} names {named}"
        for short, task in unfinished.items()
        for phrase in _WAITS_FOR.findall(f"{task.description or ''}\n{task.assigned_note or ''}")
        for named in re.findall(r"\b[0-9a-f]{8}\b", phrase.lower())
        if named != short and named in unfinished and unfinished[named].id not in (task.blocked_by or ())
    ]
    return _warn_of(unlinked, "Blockers that are only in prose (add --blocked-by)", "Every named blocker is linked.")


def _policy(survey: Survey) -> Outcome:
    if survey.policy_error:
        return "fail", survey.policy_error.cause
    return ("pass", "The policy is valid.") if survey.view.policy_path.exists() else ("warn", "There is no policy.")


def _commands(survey: Survey) -> Outcome:
    return ("pass", "; ".join(survey.commands)) if survey.commands else ("warn", "No command checks this repo.")


def _success(survey: Survey) -> Outcome:
    success = survey.success
    summary = f"{success['level']} ({success['label']}). {success['summary']}"
    if not success["meets_required"]:
        return "fail", f"{summary} The policy requires {success['required_level']}."
    return "warn" if success["level"] < "L2" else "pass", summary


_CHECKS: dict[str, Callable[[Survey], Outcome | None]] = {
    "manifest": _manifest,
    "manifest_freshness": _freshness,
    "git_dirty": _git,
    "active_signals": _leases,
    "active_run": _run,
    "legacy_pending_handoffs": _legacy_handoffs,
    "task_prose_blockers": _prose_blockers,
    "policy": _policy,
    "verification_commands": _commands,
    "view_success": _success,
}
