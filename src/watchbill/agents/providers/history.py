"""A conversation's messages as one model can take them, whichever models wrote them."""

import re
from collections.abc import Callable, Iterator
from itertools import count

from msgspec.structs import replace

from watchbill.agents.messages import AssistantMessage, Spoken, ToolCall, ToolResult, UserMessage
from watchbill.agents.providers.model import NO_TEXT, Json, Model

_TOOL_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)


def tool_name(name: str) -> str:
    """As every provider takes it."""
    if _TOOL_NAME.fullmatch(name):  # Nearly always, and for each call in each prompt.
        return name
    plain = re.sub(r"[^\w-]", "_", name[-64:], flags=re.ASCII)
    return plain if _TOOL_NAME.fullmatch(plain) else f"_{plain[-63:]}"


def fit_for(model: Model, messages: list[Spoken], is_stale: Callable[[list[Json]], bool]) -> Iterator[Spoken]:
    """One message that a provider refuses would fail every later turn too, since history is sent again each time.

    Reasoning goes back only to the model that wrote it. Other models' calls get new ids of nine letters and digits,
    which is all that Mistral takes, and within Anthropic's and OpenAI's rules.
    """
    ids: dict[str, str] = {}
    numbers = count()
    if isinstance(messages[0], AssistantMessage):  # A report or a greeting.
        yield UserMessage("(The conversation begins.)")
    for message in messages:
        if isinstance(message, AssistantMessage) and (message.calls or message.reasoning):
            own = message.provider == model.provider.id and message.model == model.name
            ids = {} if own else {call.id: f"c{next(numbers):08d}" for call in message.calls}
            calls = [ToolCall(ids.get(c.id, c.id), tool_name(c.name), c.arguments) for c in message.calls]
            keep = own and not model.provider.is_local and not is_stale(message.reasoning)
            yield replace(message, calls=calls, reasoning=message.reasoning if keep else [])
        elif isinstance(message, ToolResult):
            output = NO_TEXT if message.output.isspace() else message.output or NO_TEXT
            yield replace(message, call_id=ids.get(message.call_id, message.call_id), output=output)
        else:
            yield message
