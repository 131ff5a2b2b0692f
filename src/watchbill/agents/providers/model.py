"""A model on a provider, the prompt that it takes, and the ways in which a call fails."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import msgspec

from watchbill.agents.catalogue.bot import ModelParams
from watchbill.agents.messages import AssistantMessage, Spoken, ToolResult
from watchbill.base.errors import WatchbillError

if TYPE_CHECKING:
    from watchbill.agents.providers.provider import Provider

Json = dict[str, Any]

DEFAULT_MAX_TOKENS = 16_384
MOST_TOOLS = 128  # OpenAI refuses more.
NO_TEXT = "(no text)"
"""Stands for an empty message, which providers refuse."""

_BYTES_PER_TOKEN = 3.2
_ATTACHMENT_TOKENS = 1600  # Providers scale a larger image down to about this.
_SMALLEST_WINDOW = 1024

Reason = Literal["rate_limited", "server_error", "timeout", "connection_error", "bad_request", "bad_answer", "set_up"]


class ModelError(WatchbillError):
    """`complaint` is what the provider said, whole."""

    http_status = 502

    def __init__(
        self, cause: str, next_step: str = "", reason: Reason = "set_up", *, retry_after: float = 0, complaint: str = ""
    ) -> None:
        super().__init__(cause, next_step)
        self.reason = reason
        self.retry_after = retry_after
        self.complaint = complaint

    @property
    def transient(self) -> bool:
        return self.reason in ("rate_limited", "server_error", "timeout", "connection_error")


class PromptTooLongError(ModelError):
    http_status = 400

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step, "bad_request")


class Emit(Protocol):
    def __call__(self, type: str, **fields: object) -> None: ...


class ToolSchema(msgspec.Struct):
    name: str
    description: str
    parameters: dict[str, Any]


class Media(NamedTuple):
    """An image or a recording, in base64."""

    mime_type: str
    data: str

    @property
    def is_audio(self) -> bool:
        return self.mime_type.startswith("audio/")

    @property
    def url(self) -> str:
        return f"data:{self.mime_type};base64,{self.data}"


@dataclass
class Prompt:
    system: str
    messages: list[Spoken]
    tools: list[ToolSchema]
    allow_tools: bool = True
    cache_key: str = ""
    """What the prompts that share its prefix have in common. Without one, no cache is written."""
    media: dict[str, Media] = field(default_factory=dict)
    """What the model is shown, by attachment id."""

    @cached_property
    def message_tokens(self) -> int:
        return sum(map(estimate_tokens, self.messages))

    @cached_property
    def tokens(self) -> int:
        return self.message_tokens + int(len(msgspec.json.encode([self.system, self.tools])) / _BYTES_PER_TOKEN)

    def shown(self, message: Spoken) -> list[Media]:
        if not self.media or isinstance(message, AssistantMessage):
            return []
        return [self.media[attachment.id] for attachment in message.attachments if attachment.id in self.media]

    @property
    def has_audio(self) -> bool:
        return any(media.is_audio for media in self.media.values())


def estimate_tokens(message: Spoken) -> int:
    """On the high side for prose and code. Counting bytes keeps it near for other scripts too."""
    if isinstance(message, AssistantMessage):
        return text_tokens(message.text + "".join([call.name + call.arguments for call in message.calls])) + 10
    tokens = text_tokens(message.output if isinstance(message, ToolResult) else message.for_model) + 10
    if message.attachments:
        tokens += _ATTACHMENT_TOKENS * sum(attachment.kind in ("image", "audio") for attachment in message.attachments)
    return tokens


def text_tokens(text: str) -> int:
    return int(len(text.encode()) / _BYTES_PER_TOKEN)


@dataclass
class Model:
    provider: "Provider"
    name: str
    stated_window: int
    params: ModelParams = field(default_factory=ModelParams)
    context_apart: bool = False
    """Send what rides with a message as an exchange of its own. Small models otherwise take it for a task."""

    @property
    def address(self) -> str:
        return f"{self.provider.id}/{self.name}"

    @property
    def window(self) -> int:
        return min(self.stated_window, self.provider.lessons[self.name].window)

    @property
    def answer_tokens(self) -> int:
        limit = self.params.max_tokens
        longest = self.provider.lessons[self.name].longest_answer
        return min(limit or DEFAULT_MAX_TOKENS, self.window // (2 if limit else 4), longest)

    @property
    def room(self) -> int:
        """The tokens that a prompt may have."""
        return self.window - self.answer_tokens

    @property
    def result_chars(self) -> int:
        """How much of one tool result the model is shown: about a quarter of its room, and never a flood."""
        return min(self.room * 3 // 4, 40_000)

    def narrow_window(self, refused: Prompt) -> bool:
        """Learn from a prompt that the provider found too long. False if no smaller window is worth a try."""
        window = min(refused.tokens, self.window * 3 // 4)
        if window >= _SMALLEST_WINDOW:
            self.provider.lessons[self.name].window = window
        return window >= _SMALLEST_WINDOW
