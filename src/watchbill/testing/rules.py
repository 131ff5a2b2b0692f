"""What the real services refuse, in any protocol."""

import re

from watchbill.testing.script import Json, Said


class RefusalError(Exception):
    """A request that a real service would answer with 400."""


def check_pairs(messages: list[Said]) -> None:
    """Each call has one result, before anything else is said, and each result has its call."""
    waiting: list[str] = []
    for message in [*messages, Said("end", "")]:
        if message.role == "tool":
            if message.call_ids[0] not in waiting:
                raise RefusalError(f"The tool result {message.call_ids[0]} answers no call of the message before it.")
            waiting.remove(message.call_ids[0])
        elif waiting:
            raise RefusalError(f"These tool calls have no result: {', '.join(waiting)}.")
        else:
            waiting = list(message.call_ids)


def check_tool(name: str, schema: Json | None = None) -> None:
    """What Anthropic and OpenAI both ask of a tool that is offered or, without a schema, of one that was called."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", name):
        raise RefusalError(f"The tool name {name!r} does not match the pattern '^[a-zA-Z0-9_-]+$'.")
    if schema and (schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}):
        raise RefusalError(
            f"Invalid schema for function {name!r}: it must be an object, with no oneOf, anyOf or allOf."
        )


def check_call_id(call_id: str, pattern: str) -> None:
    if not re.fullmatch(pattern, call_id):
        raise RefusalError(f"The tool call id {call_id!r} does not match the pattern {pattern!r}.")
