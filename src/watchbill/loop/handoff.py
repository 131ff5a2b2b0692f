"""The handoff that an attempt leaves. Its validation comes from the evidence, whatever the agent said."""

from typing import Literal

from watchbill.base.redaction import redact
from watchbill.base.text import shorten
from watchbill.coord import Packet, Validation, WorkspaceView
from watchbill.grade import Assessment

_STATUS: dict[str, Literal["passed", "failed", "skipped"]] = {
    "passed": "passed",
    "failed": "failed",
    "weakened": "failed",
    "unverified": "skipped",
    "none": "skipped",
}


def leave_handoff(
    view: WorkspaceView, session_id: str, task: str, reply: str, assessment: Assessment, changed: list[str]
) -> Packet:
    """`.seedrop/` is often committed, so all text is redacted."""
    notes = [f"Verdict {assessment.verdict}: `watchbill grade show {session_id}`."]
    notes += [" ".join(receipt.excerpt.split()) for receipt in assessment.receipts[:1]]
    commands = [redact(check.command) for check in assessment.checks if check.kind == "test"]
    summary = shorten(reply, 1500) or "The bot gave no closing message."
    if assessment.turns and assessment.turns[-1].unbacked_claims:
        summary = f"The bot's claim is not backed by the evidence. It said: {summary}"
    return view.log(
        redact(shorten(task.strip(), 500)),
        redact(summary),
        changed_paths=changed,
        validation=Validation(_STATUS.get(assessment.verdict, "unknown"), commands, redact(" ".join(notes))),
        id=session_id,
    )
