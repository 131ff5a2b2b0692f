"""The report that `preflight` and `audit` both give."""

from typing import Any, Literal

import msgspec

from watchbill.coord.view.records import Action

Status = Literal["pass", "warn", "fail", "skipped"]
Severity = Literal["warning", "error"]

SYNC = Action.to_run("watchbill view sync", "Bring the manifest up to date.")


class Finding(msgspec.Struct, omit_defaults=True):
    id: str
    status: Status
    summary: str
    path: str | None = None
    details: dict[str, Any] | None = None


class Issue(msgspec.Struct, omit_defaults=True):
    severity: Severity
    code: str
    message: str
    path: str | None = None


class Report(msgspec.Struct):
    ok: bool
    checks: list[Finding]
    issues: list[Issue]
    next_actions: list[Action]

    def text(self) -> str:
        lines = [f"ok: {'yes' if self.ok else 'no'}"]
        lines += [f"  {check.status:<8}{check.id}: {check.summary}" for check in self.checks]
        said = {check.summary for check in self.checks}
        lines += [f"{each.severity} {each.code}: {each.message}" for each in self.issues if each.message not in said]
        lines += [f"next: {action.command or action.path}  # {action.reason}" for action in self.next_actions]
        return "\n".join(lines)
