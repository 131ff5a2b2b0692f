"""What a turn was asked to do. It is stored with the turn, so that another process can go on with it."""

from typing import Any

from msgspec import Struct

from watchbill.agents.messages import Command, UserMessage
from watchbill.base.errors import UsageError

MAX_MESSAGE_CHARS = 1_000_000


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
    unattended: bool = False
    """No person waits for it."""
    preamble: str = ""
    tools: list[str] = []
    """These, and the skills and carapaces, are added to what the bot has."""
    skills: list[str] = []
    carapaces: list[str] = []
    attempt_id: str | None = None
    task_class: str | None = None
    check: Command | None = None
    """A run of the user's check from just before the turn."""
    resumable: bool = True
    """False where the turn depends on the seams of the process that began it."""

    def validate(self) -> None:
        if not self.text.strip():
            raise UsageError("The message is empty.", "Send some text.")
        if len(self.text) > MAX_MESSAGE_CHARS:
            raise UsageError(f"The message is longer than {MAX_MESSAGE_CHARS:,} characters.", "Put it in a file.")

    def as_message(self) -> UserMessage:
        return UserMessage(self.text, metadata=self.metadata)
