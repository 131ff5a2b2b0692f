"""What a session is told as it starts."""

from watchbill import grade
from watchbill.base.errors import WatchbillError
from watchbill.base.redaction import redact
from watchbill.base.text import one_line
from watchbill.coord import WorkspaceView
from watchbill.loop import mail
from watchbill.loop.seat import Seat

_MOST_TASKS = 5


def briefing(seat: Seat, budget: int, snapshot: WorkspaceView | None = None) -> str:
    """The view's context in `budget` bytes, the role's tasks, and the mail.

    Collecting the mail acknowledges it, so that comes after all that could fail.
    """
    mail.introduce(seat)
    view = snapshot or seat.view.snapshot()
    context = view.context_text(budget=budget, mail=False)
    tasks = [task for task in view.tasks.all(owner=seat.role) if not task.finished]
    lines = [f"Tasks of {seat.role}:", *(f"- {mail.task_line(task)}" for task in tasks[-_MOST_TASKS:])] if tasks else []
    try:
        news = mail.collect(seat)
    except (WatchbillError, OSError) as error:
        news = f"Your messages cannot be read: {one_line(str(error))}"
    return redact("\n".join(filter(None, [context, *lines, news])))


def carried_forward(seat: Seat, *, limit: int, tokens: int) -> str:
    """What the repo's last sessions did, from the grader's index as it stands."""
    repo = str(seat.workspace.root)
    handoffs = grade.carry_forward(repo=repo, limit=limit, budget=tokens, exclude=seat.session_id)
    return "\n".join(handoff.text for handoff in handoffs).strip()
