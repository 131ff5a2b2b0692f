"""The tools of the board and the timeline."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, TypeVar

from _board import Board

from watchbill.agents import current_turn, register
from watchbill.agents.integrations import edit_channel_file

T = TypeVar("T")
Priority = Literal["", "low", "medium", "high", "critical"]


@register(parallel=False)
def create_task_card(
    title: str, column: str = "", priority: Priority = "", assigned: str = "", due: str = "", description: str = ""
) -> dict[str, str]:
    """Add a card to the board in tasks.md; by default to its first column."""
    card_id = f"mc-{secrets.token_hex(3)}"
    fields = {"id": card_id, "priority": priority, "assigned": assigned, "due": due, "created": f"{_now():%Y-%m-%d}"}
    column = _on_board(lambda board: board.add(title, fields, description, column))
    append_timeline_event(f"Added to {column}: {title}")
    return {"card_id": card_id, "column": column}


@register(parallel=False)
def move_task_card(card_id: str, to_column: str) -> dict[str, str]:
    """Move a card, named by its id or its title, to another column of the board."""
    title, column = _on_board(lambda board: board.move(card_id, to_column))
    append_timeline_event(f"Moved to {column}: {title}")
    return {"title": title, "column": column}


@register(parallel=False)
def update_task_card(card_id: str, priority: Priority = "", assigned: str = "", due: str = "") -> dict[str, str]:
    """Change the given fields of a card, named by its id or its title."""
    fields = {key: value for key, value in {"priority": priority, "assigned": assigned, "due": due}.items() if value}
    return {"title": _on_board(lambda board: board.update(card_id, fields))} | fields


@register(parallel=False)
def append_timeline_event(event: str) -> str:
    """Record in timeline.md, in one line, something that was decided or has happened."""
    now = _now()
    day, entry = f"## {now:%Y-%m-%d}", f"- {now:%H:%M} {' '.join(event.split())}"

    def add(text: str) -> str:
        lines = (text.rstrip() or "# Timeline").split("\n")
        newest = next((number for number, line in enumerate(lines) if line.startswith("## ")), len(lines))
        if newest < len(lines) and lines[newest].strip() == day:
            lines.insert(newest + 1, entry)
        else:
            lines[newest:newest] = [day, entry, ""] if newest < len(lines) else ["", day, entry]
        return "\n".join(lines) + "\n"

    edit_channel_file("timeline.md", add)
    return "Recorded."


def _on_board(act: Callable[[Board], T]) -> T:
    outcome: list[T] = []

    def change(text: str) -> str:
        outcome.append(act(board := Board(text)))
        return str(board)

    edit_channel_file("tasks.md", change)
    return outcome[0]


def _now() -> datetime:
    turn = current_turn.get()
    return datetime.now(UTC).astimezone(turn.settings.timezone if turn else None)
