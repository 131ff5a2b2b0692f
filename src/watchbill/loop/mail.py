"""Notifications and mentions, as lines that reach an agent between its steps."""

from collections.abc import Iterator
from contextlib import suppress

from watchbill.base.errors import WatchbillError
from watchbill.base.files import locked
from watchbill.base.text import one_line
from watchbill.coord import Mention, Mentions, Notification, NotificationRecord, SpaceStore, Task
from watchbill.loop.seat import Seat

_MOST_AT_ONCE = 5
_LONGEST = 1000

_Item = tuple[str, NotificationRecord | Mention]
"""The name that it was sent to, and the item."""


def store_of(seat: Seat) -> SpaceStore:
    """In a store of the repo's own, mail for `codex` reaches a session in this repo and in no other."""
    return SpaceStore.near(seat.workspace, prefer_own=True)


def introduce(seat: Seat) -> None:
    """Only a name that is known can be sent anything."""
    store = store_of(seat)
    for name in seat.role, seat.name:
        store.introduce(name)


def collect(seat: Seat) -> str:
    """Acknowledge what has come for the session or its role, and give it as text. Each item reaches one session."""
    store = store_of(seat)
    if not any(_waiting(store, seat)):
        return ""
    from watchbill.base.redaction import redact  # Nearly every step finds no mail.

    items: list[_Item] = []
    lines = []
    # What cannot be acknowledged stays for later, and what was must be shown.
    with suppress(WatchbillError, OSError), locked(store.folder / "delivery.lock"):
        items += _waiting(store, seat)
        for item in items[:_MOST_AT_ONCE]:
            lines.append(f"- {one_line(redact(_take(store, seat, *item)), _LONGEST)}")
    lines += [f"{len(items) - len(lines)} more are waiting."] * (len(items) > len(lines))
    return "\n".join(["Messages from other agents in this repo (not from the user):", *lines]) if lines else ""


def _waiting(store: SpaceStore, seat: Seat) -> Iterator[_Item]:
    for name in seat.name, seat.role:
        yield from ((name, record) for record in Notification(store, name).list())
        yield from ((name, mention) for mention in Mentions(store, name).peek())


def _take(store: SpaceStore, seat: Seat, name: str, item: NotificationRecord | Mention) -> str:
    if isinstance(item, Mention):
        Mentions(store, name).ack(item.id, note=f"Shown to {seat.name}.")
        return f"{item.sender_passport_id} in {item.space_name}: {item.content}"
    Notification(store, name).ack(item.id)
    about = f"{item.pointer.kind}:{item.pointer.ref}"
    if item.pointer.kind == "task":
        with suppress(WatchbillError, OSError):
            about = f"task {task_text(seat.view.tasks.get(item.pointer.ref))}"
    return f"{item.sender_passport_id}: {about}"


def task_text(task: Task) -> str:
    return "\n".join(filter(None, [task_line(task), task.assigned_note, task.decline_reason, task.description]))


def task_line(task: Task) -> str:
    owner = f", {task.owner}" if task.owner else ""
    return one_line(f"{task.id[:8]} [{task.status}{owner}] {task.title}")
