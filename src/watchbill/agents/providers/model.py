"""A model on a provider, the prompt that it takes, and the ways in which a call fails."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from watchbill.agents.messages import AssistantMessage, Spoken, ToolResult, UserMessage
from watchbill.base.errors import WatchbillError
from watchbill.base.prices import cost_usd

if TYPE_CHECKING:
    from watchbill.agents.providers.provider import Provider

DEFAULT_MAX_TOKENS = 16_384
_BYTES_PER_TOKEN = 3.2
_SMALLEST_WINDOW = 1024


class ModelError(WatchbillError):
    http_status = 502

    def __init__(self, cause: str, next_step: str = "", *, transient: bool = False, retry_after: float = 0) -> None:
        super().__init__(cause, next_step)
        self.transient = transient
        self.retry_after = retry_after


class PromptTooLongError(ModelError):
    pass


class Emit(Protocol):
    def __call__(self, type: str, **fields: object) -> None: ...


class ToolSchema(msgspec.Struct):
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass
class Prompt:
    system: str
    messages: list[Spoken]
    tools: list[ToolSchema]
    allow_tools: bool = True

    @cached_property
    def message_tokens(self) -> int:
        return sum(map(estimate_tokens, self.messages))

    @cached_property
    def tokens(self) -> int:
        return self.message_tokens + int(len(msgspec.json.encode([self.system, self.tools])) / _BYTES_PER_TOKEN)


def estimate_tokens(message: Spoken) -> int:
    """On the high side for prose and code. Counting bytes keeps it near for other scripts too."""
    if isinstance(message, UserMessage):
        text = message.for_model
    elif isinstance(message, ToolResult):
        text = message.output
    else:
        text = message.text + "".join([call.name + call.arguments for call in message.calls])
    return text_tokens(text) + 10


def text_tokens(text: str) -> int:
    return int(len(text.encode()) / _BYTES_PER_TOKEN)


@dataclass
class Model:
    provider: "Provider"
    name: str
    stated_window: int
    max_tokens: int | None = None
    temperature: float | None = None

    @property
    def window(self) -> int:
        return min(self.stated_window, self.provider.learnt_windows.get(self.name, self.stated_window))

    @property
    def answer_tokens(self) -> int:
        return min(self.max_tokens or DEFAULT_MAX_TOKENS, self.window // (2 if self.max_tokens else 4))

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
            self.provider.learnt_windows[self.name] = window
        return window >= _SMALLEST_WINDOW

    async def complete(self, prompt: Prompt, run_id: str, emit: Emit) -> AssistantMessage:
        """One call. Its text and reasoning are emitted as they arrive."""
        answer = await self.provider.complete(self, prompt, run_id, emit)
        answer.model, answer.provider, answer.run_id = self.name, self.provider.id, run_id
        if answer.usage:
            answer.cost_usd = cost_usd(self.name, answer.usage, self.provider.id)
        return answer
