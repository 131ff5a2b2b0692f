"""A session's one handoff. Its validation comes from the evidence, whatever the agent said."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal
from uuid import NAMESPACE_URL, UUID, uuid5

from watchbill.base.redaction import redact
from watchbill.base.text import one_line, shorten
from watchbill.coord import InvalidError, Packet, Validation, WorkspaceView
from watchbill.grade import Assessment

_STATUS: dict[str, Literal["passed", "failed", "skipped"]] = {
    "passed": "passed",
    "failed": "failed",
    "weakened": "failed",
    "unverified": "skipped",
    "none": "skipped",
}
_MOST_COMMANDS = 10
_MOST_PATHS = 200


def leave_handoff(
    view: WorkspaceView,
    session_id: str,
    task: str,
    reply: str,
    assessment: Assessment | None,
    changed: list[str],
    *,
    decisions: Iterable[str] = (),
    open_threads: Iterable[str] = (),
) -> Packet:
    """Write it, or bring it up to date. `.seedrop/` is often committed, so all text is redacted."""
    summary = shorten(redact(reply).strip(), 1500) or "There was no closing message."
    if assessment and _ends_on_unbacked_claim(assessment):
        summary = f"The agent's claim is not backed by the evidence. It said: {summary}"
    earlier = handoff_of(view, session_id)
    return view.log(
        shorten(redact(task).strip(), 500) or "No goal was stated.",
        summary,
        decisions=dict.fromkeys([*(earlier.decisions if earlier else ()), *map(redact, decisions)]),
        open_threads=dict.fromkeys([*(earlier.open_threads if earlier else ()), *map(redact, open_threads)]),
        changed_paths=[view.root / path for path in changed[-_MOST_PATHS:]],
        validation=_validation(session_id, assessment),
        id=packet_id(session_id),
    )


def handoff_of(view: WorkspaceView, session_id: str) -> Packet | None:
    wanted = packet_id(session_id)
    return next((packet for packet in view.packets.all() if packet.id == wanted), None)


def packet_id(session_id: str) -> str:
    try:
        return str(UUID(session_id))
    except ValueError:
        return str(uuid5(NAMESPACE_URL, f"watchbill:{session_id}"))


def touched(view: WorkspaceView, paths: Iterable[str]) -> list[str]:
    """Those of a transcript's files that are in this repo, from its root."""
    inside = []
    for path in paths:
        with suppress(InvalidError):
            inside.append(view.workspace.relative(path, follow=False))
    return inside


def _ends_on_unbacked_claim(assessment: Assessment) -> bool:
    return bool(assessment.turns and assessment.turns[-1].unbacked_claims)


def _validation(session_id: str, assessment: Assessment | None) -> Validation:
    if assessment is None:
        return Validation("unknown", [], "There is no complete transcript to take it from.")
    partial = ", of tests picked by name" if assessment.partial else ""
    notes = [f"Verdict {assessment.verdict}{partial}: `watchbill grade show {session_id}`."]
    notes += [one_line(receipt.excerpt) for receipt in assessment.receipts[:1]]
    tests = [check for check in assessment.checks if check.kind == "test"]
    commands = [redact(check.command) for check in [check for check in tests if check.current] or tests[-1:]]
    return Validation(_STATUS.get(assessment.verdict, "unknown"), commands[-_MOST_COMMANDS:], redact(" ".join(notes)))
