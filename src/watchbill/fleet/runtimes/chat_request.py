"""What a pulled model takes. llama.cpp would answer a request that breaks these rules, as if it had obeyed it."""

from typing import Annotated, Any, Literal

import msgspec

from watchbill.fleet.errors import FleetError


class _Part(msgspec.Struct):
    type: str


class _Message(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None


class _Chat(msgspec.Struct):
    messages: list[_Message]
    temperature: Annotated[float, msgspec.Meta(ge=0, le=2)] | None = None
    top_p: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    stop: str | list[str] | None = None


def require_text_chat(model: str, fields: dict[str, Any]) -> None:
    try:
        chat = msgspec.convert(fields, _Chat)
    except msgspec.ValidationError as error:
        raise FleetError(f"The request is not valid: {error}.") from error
    if fields.get("functions"):
        raise FleetError("`functions` is not supported.", "Send them as `tools`.")
    if fields.get("tool_choice") not in (None, "none", "auto") and not fields.get("tools"):
        raise FleetError("tool_choice asks for a tool, and the request has no tools.")
    for message in chat.messages:
        for part in message.content if isinstance(message.content, list) else []:
            if part.type != "text":
                raise FleetError(f"{model} reads only text, and a message has a part of type {part.type[:50]!r}.")
