"""What a session is told as it starts."""

from watchbill import grade
from watchbill.base.redaction import redact
from watchbill.coord import WorkspaceView
from watchbill.loop import mail
from watchbill.loop.seat import Seat

_MOST_TASKS = 5


def briefing(seat: Seat, budget: int, snapshot: WorkspaceView | None = None) -> str:
    """The mail, the role's tasks, and the view's context in `budget` bytes."""
    mail.introduce(seat)
    view, news = snapshot or seat.view.snapshot(), mail.collect(seat)
    tasks = [task for task in view.tasks.all(owner=seat.role) if not task.finished]
    lines = [f"Tasks of {seat.role}:", *(f"- {mail.task_line(task)}" for task in tasks[-_MOST_TASKS:])] if tasks else []
    return redact("\n".join(filter(None, [view.context_text(budget=budget), *lines, news])))


def carried_forward(seat: Seat, *, limit: int, tokens: int) -> str:
    """What the repo's last sessions did, from the grader's index as it stands."""
    repo = str(seat.workspace.root)
    handoffs = grade.carry_forward(repo=repo, limit=limit, budget=tokens, exclude=seat.session_id)
    return "\n".join(handoff.text for handoff in handoffs).strip()
