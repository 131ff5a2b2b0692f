"""Noticing a bot that keeps making one call which keeps failing."""

from collections import Counter
from collections.abc import Sequence

from watchbill.agents.messages import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from watchbill.base.text import one_line, shorten

_MOST_FAILURES = 3


def repeated_failure(messages: Sequence[Message]) -> str:
    """The reason to stop, or "". A call's first success may have mended things, and so resets the count."""
    calls: dict[str, ToolCall] = {}
    succeeded: set[tuple[str, str]] = set()
    failures: Counter[tuple[str, str]] = Counter()
    reason = ""
    for message in messages:
        if isinstance(message, AssistantMessage):
            calls = {call.id: call for call in message.calls}
        elif isinstance(message, UserMessage):
            failures, reason = Counter(), ""
        elif isinstance(message, ToolResult) and (call := calls.get(message.call_id)):
            key = (call.name, call.arguments)
            if problem := _problem(message):
                failures[key] += 1
                if failures[key] >= _MOST_FAILURES:
                    what = one_line(f"{call.name} {shorten(call.arguments, 200)}: {shorten(problem, 300)}")
                    reason = f"The same call failed {failures[key]} times. {what}"
            elif key not in succeeded:
                succeeded.add(key)
                failures, reason = Counter(), ""
    return reason


def _problem(result: ToolResult) -> str:
    if result.command and result.command.exit_code != 0:
        return f"exit status {result.command.exit_code}. {result.command.output}"
    return result.output if result.error else ""
