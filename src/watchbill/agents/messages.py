"""What a session's log holds. These are stored as JSON, and are the records of the transcript: only add fields."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from msgspec import Struct

from watchbill.base.text import load_json
from watchbill.base.tokens import Tokens

AttachmentKind = Literal["image", "audio", "heard", "file"]
"""`heard` is audio that has been transcribed."""


class Attachment(Struct, omit_defaults=True):
    id: str
    kind: AttachmentKind
    name: str
    mime_type: str
    size: int
    place: str = ""
    """A file's path from the bot's folder, or its URL."""
    scaled_id: str = ""
    """Of the copy that models are shown, where an image is more than they take."""

    @property
    def note(self) -> str:
        return f"[Attached {self.kind}: {self.name}{f', at {self.place}' if self.place else ''}]"


class UserMessage(Struct, tag="user"):
    text: str
    origin: Literal["user", "gate"] = "user"
    context: str = ""
    """What rode to the model with this message, such as the time. It is replayed unchanged, so that caches hit."""
    metadata: dict[str, Any] | None = None
    attachments: list[Attachment] = []
    attempt: str = ""
    """The attempt that it begins or goes on with, where that is not the turn's first."""

    @property
    def for_model(self) -> str:
        sender = (self.metadata or {}).get("sender_display_name")
        text = f"[{sender}]: {self.text}" if sender else self.text
        if self.attachments:
            text = "\n".join([*(each.note for each in self.attachments if each.kind != "heard"), text])
        return f"{self.context}\n\n{text}" if self.context else text


class ToolCall(Struct):
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""

    def parsed(self) -> dict[str, Any] | None:
        try:
            value = load_json(self.arguments or "{}")
        except ValueError:
            return None
        return value if isinstance(value, dict) else None


class AssistantMessage(Struct, tag="assistant"):
    text: str
    calls: list[ToolCall] = []
    model: str = ""
    provider: str = ""
    run_id: str = ""
    usage: Tokens | None = None
    cost_usd: float | None = None
    reasoning: list[dict[str, Any]] = []
    """Signed blocks, which the provider that wrote them wants back as they were."""
    heard: str = ""
    """The words of the audio that it answers, if the model listened itself."""
    cut_off: bool = False
    """The model ran out of tokens, so its last call is incomplete even if it parses."""
    metadata: dict[str, Any] | None = None
    """Where a message came from that no model wrote in this turn."""


class Command(Struct):
    """A command that really ran."""

    text: str
    cwd: str
    output: str
    exit_code: int | None
    """None if it was stopped."""


class Edit(Struct):
    """A file that really changed."""

    path: str
    operation: Literal["write", "append", "edit", "delete"]
    old: str | None = None
    new: str | None = None


class ToolResult(Struct, tag="tool_result"):
    """`output` is for the model. `command` and `edit` are evidence, for the grader."""

    output: str
    error: bool = False
    call_id: str = ""
    name: str = ""
    command: Command | None = None
    edit: Edit | None = None
    whole: str | None = None
    """What the tool answered, where `output` is only a summary or a part."""
    attachments: list[Attachment] = []
    """Images for the model."""
    client_action: Any = None
    """What the client is to do once the turn has ended."""


class Check(Struct, tag="check"):
    """A run of the command that the user named as the check. The model hears of it only through a user message."""

    when: Literal["before", "after"]
    command: Command | None = None
    """Left out when history is read, as a tool result's evidence is."""
    restored: list[str] = []
    """The protected files that were first put back as git has them."""


Status = Literal["done", "failed", "cancelled"]


class TurnEnd(Struct, tag="turn_end"):
    status: Status
    error: str | None = None


Spoken = UserMessage | AssistantMessage | ToolResult
Message = Spoken | Check | TurnEnd


class Entry(Struct):
    """A message at its place in a session's log."""

    seq: int
    turn: UUID
    time: datetime
    message: Message
