"""The audit: every record that cannot be read, and every way in which the view is out of date."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from watchbill.base.files import write_atomic
from watchbill.coord.errors import BrokenRecordError
from watchbill.coord.records import encode_file, read_records
from watchbill.coord.view.knowledge import read_pages
from watchbill.coord.view.leases import describe
from watchbill.coord.view.records import Action
from watchbill.coord.view.reports.brief import important_paths, next_actions
from watchbill.coord.view.reports.findings import Finding, Issue, Report
from watchbill.coord.view.reports.survey import Survey
from watchbill.coord.workspace import make_folder

_Read = tuple[Any, list[BrokenRecordError]]
"""A family's records, and what is wrong with its other files."""

_RELEASE = Action.to_run("watchbill view release --expired", "Clear the expired leases, once their notes are read.")


def audit(survey: Survey, known: Iterable[Issue]) -> Report:
    """It is ok when no issue is an error."""
    view = survey.view
    families = {"manifest": _single(survey.manifest, survey.manifest_error), **_other_families(survey)}
    pages, leases = families["knowledge"][0], families["signals"][0]
    checks = [_family_check(name, len(records), len(broken)) for name, (records, broken) in families.items()]
    issues = [
        Issue("error", f"{name}_malformed", error.cause, os.path.relpath(error.path, view.root))
        for name, (_, broken) in families.items()
        for error in broken
    ]
    expired = [Issue("warning", "signal_expired", describe(lease), lease.target) for lease in leases if not lease.live]
    issues += [*known, *_drift(survey), *expired]
    for id, found in (
        ("manifest_signal", [*_unexplained(survey)]),
        ("knowledge_freshness", [*_outdated(pages, view.workspace.authored("knowledge").parent)]),
        ("policy_signal", [*_policy_gaps(survey)]),
    ):
        checks.append(Finding(id, "warn" if found else "pass", f"Warnings: {len(found)}."))
        issues += found
    ok = all(issue.severity != "error" for issue in issues)
    report = Report(ok, checks, issues, next_actions(survey) + ([_RELEASE] if expired else []))
    if survey.present:
        with suppress(OSError):  # The report holds even where it cannot be kept.
            make_folder(view.workspace.own_view)
            write_atomic(_saved(survey), encode_file(report))
    return report


def broken_records(survey: Survey) -> list[BrokenRecordError]:
    """Without the comparison of each file, which is most of an audit's cost."""
    broken = [error for _, errors in _other_families(survey).values() for error in errors]
    try:
        survey.view.manifest.read()
    except BrokenRecordError as error:
        return [error, *broken]
    return broken


def latest_audit(survey: Survey) -> Report:
    found, broken = read_records([_saved(survey)], Report)
    if broken:
        return Report(False, [], [Issue("error", "audit_cache_malformed", broken[0].cause)], [])
    return found.get(_saved(survey)) or Report(True, [Finding("audit_cache", "skipped", "No audit was run.")], [], [])


def _other_families(survey: Survey) -> dict[str, _Read]:
    view = survey.view
    return {
        "policy": _single(survey.policy if view.policy_path.exists() else None, survey.policy_error),
        "continuity": view.packets.read(),
        "runs": view.runs.family.read(),
        "tasks": view.tasks.family.read(),
        "handoffs": view.legacy_handoffs.read(),
        "signals": view.leases.family.read(),
        "signals_archive": view.leases.read_archive(),
        "knowledge": read_pages(view.workspace.authored("knowledge")),
        "resolved_threads": view.read_resolved_threads(),
    }


def _single(record: object, error: BrokenRecordError | None) -> _Read:
    return ([], [error]) if error else ([record] if record else [], [])


def _saved(survey: Survey) -> Path:
    return survey.view.workspace.own_view / "audit.json"


def _family_check(name: str, records: int, broken: int) -> Finding:
    completeness = "partial" if broken else "complete"
    details = {"completeness": completeness, "records_count": records, "diagnostics_count": broken}
    summary = f"{records} read, {broken} broken." if broken else f"{records} read."
    return Finding(name, "fail" if broken else "pass" if records else "skipped", summary, details=details)


def _drift(survey: Survey) -> Iterator[Issue]:
    if survey.freshness == "missing":
        yield Issue("error", "manifest_missing", "There is no manifest.")
    for path in survey.scan.removed:
        yield Issue("error", "manifest_file_missing", f"{path} is in the manifest, and gone or now ignored.", path)
    for path in survey.scan.added:
        yield Issue("warning", "file_missing_from_manifest", f"{path} is new since the last sync.", path)
    for path in survey.scan.changed:
        yield Issue("warning", "file_hash_changed", f"{path} has changed since the last sync.", path)
    if survey.too_old:
        yield Issue("warning", "manifest_age_stale", "The manifest is older than the policy allows.")


def _unexplained(survey: Survey) -> Iterator[Issue]:
    important = set(important_paths(survey))
    for file in survey.manifest.files if survey.manifest else ():
        if file.path in important and not file.purpose:
            yield Issue("warning", "manifest_low_signal", f"{file.path} has no purpose in the policy.", file.path)


def _outdated(pages: dict[Path, dict[str, str]], view_folder: Path) -> Iterator[Issue]:
    for page, matter in pages.items():
        if (status := matter.get("status", "").lower()) in ("stale", "superseded"):
            path = page.relative_to(view_folder).as_posix()
            successor = f" by {matter['superseded_by']}" if matter.get("superseded_by") else ""
            yield Issue("warning", f"knowledge_{status}", f"{path} is {status}{successor}.", path)


def _policy_gaps(survey: Survey) -> Iterator[Issue]:
    missing = [key for key in ("purpose", "current_focus") if not getattr(survey.policy, key)]
    if missing and not survey.policy_error:
        yield Issue("warning", "policy_low_signal", f"The policy lacks {' and '.join(missing)}.")
