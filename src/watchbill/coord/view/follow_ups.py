"""Open threads and handoffs, as tasks. Seedrop knows its own by key and title, so both are spelt as it spells them."""

import hashlib
from collections.abc import Iterable

from watchbill.coord.records import cut
from watchbill.coord.view.records import TASK_LIMITS, LegacyHandoff, Run, Task
from watchbill.coord.view.tasks import new_task

_TITLE = 100


def thread_id(source_id: str, text: str) -> str:
    return hashlib.sha256((source_id + text).encode()).hexdigest()[:12]


def thread_task(source: str, source_id: str, text: str) -> Task:
    description = cut(f"Open thread from {source} {source_id}: {text}", TASK_LIMITS["description"])
    return new_task(cut(text, _TITLE), dedup_key=f"thread:{thread_id(source_id, text)}", description=description)


def handoff_task(id: str, source: str, recipient: str, summary: str, run: Run | None) -> Task:
    return new_task(
        cut(f"Handoff from {source}: {cut(summary, _TITLE)}", TASK_LIMITS["title"]),
        description=cut("\n".join([summary, *(_run_lines(run) if run else ())]), TASK_LIMITS["description"]),
        dedup_key=f"handoff:{id}",
        status="claimed",
        owner=recipient,
        assigned_by=source,
        assigned_note=cut(summary, TASK_LIMITS["assigned_note"]),
        related_runs=[run.id] if run else [],
    )


def unfolded(handoffs: Iterable[LegacyHandoff], tasks: Iterable[Task]) -> list[LegacyHandoff]:
    """The pending handoffs that have no task yet."""
    keys = {task.dedup_key for task in tasks}
    return [handoff for handoff in handoffs if handoff.status == "pending" and f"handoff:{handoff.id}" not in keys]


def _run_lines(run: Run) -> Iterable[str]:
    if run.changed_paths:
        yield f"Changed paths: {', '.join(run.changed_paths)}"
    if run.validation:
        yield f"Validation: {run.validation[-1].command} → {run.validation[-1].status}"
    if run.open_threads:
        yield f"Open threads: {' | '.join(run.open_threads)}"
    if run.next_actions:
        yield f"Next: {run.next_actions[0].command or run.next_actions[0].reason}"
