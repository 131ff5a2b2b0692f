"""What a turn was asked to do. It is stored with the turn, so that another process can go on with it."""

from typing import Any

from msgspec import Struct

from watchbill.agents.messages import Command


class TurnRequest(Struct, omit_defaults=True):
    text: str
    bot_id: str = "default"
    model: str = ""
    provider_id: str = ""
    cwd: str = ""
    """The folder that the tools work in; by default the bot's own."""
    max_iterations: int | None = None
    metadata: dict[str, Any] | None = None
    passive: bool = False
    """Store the message, and do not answer it."""
    attempt_id: str | None = None
    task_class: str | None = None
    check: Command | None = None
    """A run of the user's check from just before the turn."""
    resumable: bool = True
    """False where the turn depends on the seams of the process that began it."""
