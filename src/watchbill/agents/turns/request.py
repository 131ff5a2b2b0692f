"""What a turn was asked to do. It is stored with the turn, so that another process can go on with it."""

from typing import Any
from uuid import UUID

from msgspec import Struct

from watchbill.agents.messages import AssistantMessage, Attachment, Command, ToolCall, UserMessage
from watchbill.base.errors import UsageError

MAX_MESSAGE_CHARS = 1_000_000


class RunBudget(Struct, omit_defaults=True):
    """Turns that name one `id` spend one budget. A cap that is left out is the default for unattended work."""

    id: str
    usd: float | None = None
    tokens: int | None = None


class TurnRequest(Struct, omit_defaults=True):
    text: str
    bot_id: str = "default"
    model: str = ""
    provider_id: str = ""
    fallback_models: list[dict[str, str]] = []
    """Each is `{model, provider_id}`. They replace the channel's and the bot's."""
    model_params: dict[str, Any] = {}
    """These replace the bot's of the same names."""
    attachments: list[Attachment] = []
    audio_native: bool | None = None
    cwd: str = ""
    """The folder that the tools work in; by default the bot's own."""
    max_iterations: int | None = None
    metadata: dict[str, Any] | None = None
    passive: bool = False
    """Store the message, and do not answer it."""
    post: bool = False
    """The passive message is the bot's own, such as a report of work done elsewhere."""
    unattended: bool = False
    """No person waits for it."""
    client_runs_tools: bool = False
    """Its sender reads its events as they come, and so can be asked to run a tool."""
    preamble: str = ""
    tools: list[str] = []
    """These, and the skills and carapaces, are added to what the bot has."""
    skills: list[str] = []
    carapaces: list[str] = []
    call: ToolCall | None = None
    """Make this one call, and ask no model."""
    attempt_id: str | None = None
    first_attempt_id: str | None = None
    """An earlier try at the same work, in this session. The check judges all that was done since it began."""
    task_class: str | None = None
    task_id: UUID | None = None
    """The task that the turn carries out."""
    verify: str = ""
    """The command that must pass. It and `escalate`, a list of stronger models, are for the end-of-turn seam."""
    escalate: list[str] = []
    protect: list[str] = []
    """Git pathspecs that are put back as they were committed, before each check."""
    check: Command | None = None
    """A run of the user's check from just before the turn."""
    resumable: bool = True
    """False where the turn depends on the seams of the process that began it."""
    budget: RunBudget | None = None
    """Without one, the turn is a run of its own."""
    secrets: list[str] = []
    """Names in the secret store, whose values this turn's tools and commands may read."""
    dispatch_type: str = ""
    dispatch_config: dict[str, Any] | None = None
    """Where approvals and later results go. Without a config, a chat turn is mirrored to its channel's integrations."""
    dispatch_reply: bool = False
    """The turn's own reply goes there too, through a worker, since no client waits for it."""

    def validate(self) -> None:
        if not self.text.strip() and not self.attachments:
            raise UsageError("The message is empty.", "Send some text.")
        if len(self.text) > MAX_MESSAGE_CHARS:
            raise UsageError(f"The message is longer than {MAX_MESSAGE_CHARS:,} characters.", "Put it in a file.")

    def as_message(self) -> UserMessage:
        return UserMessage(self.text, metadata=self.metadata, attachments=self.attachments)

    def as_post(self) -> AssistantMessage:
        return AssistantMessage(self.text, metadata=self.metadata)
