"""The prompt while it is being assembled.

Providers cache a prompt's prefix, so what is stable goes in `system`, history only grows, and what changes from turn
to turn goes in `riders`, which are stored with the user's message and replayed unchanged.
"""

from dataclasses import dataclass, field
from itertools import groupby

from watchbill.agents.messages import AssistantMessage, Entry, Spoken, ToolResult, TurnEnd, UserMessage
from watchbill.agents.tools.tool import Tool
from watchbill.base.text import shorten


@dataclass
class PastTurn:
    first_seq: int
    messages: list[Spoken]


@dataclass
class Draft:
    past: list[PastTurn]
    watermark: int
    """The `seq` of the oldest message that is still shown."""
    system: list[str] = field(default_factory=list)
    tools: dict[str, Tool] = field(default_factory=dict)
    riders: list[str] = field(default_factory=list)
    user_message: UserMessage = field(init=False)
    present: list[Spoken] = field(default_factory=list)
    """This turn's messages as the model is shown them, which may be less than the log holds."""
    taken: int = 0
    """How many of the turn's stored messages `present` stands for."""


def past_turns(entries: list[Entry]) -> list[PastTurn]:
    turns = []
    for _, group in groupby(entries, lambda entry: entry.turn):
        own = list(group)
        messages: list[Spoken] = [entry.message for entry in own if isinstance(entry.message, Spoken)]
        end = own[-1].message
        if isinstance(end, TurnEnd) and end.status != "done" and not isinstance(messages[-1], AssistantMessage):
            if len(messages) == 1 and isinstance(unanswered := messages[0], UserMessage):
                messages = [UserMessage(shorten(unanswered.for_model, 2000))]  # Its length may be why it failed.
            # Otherwise the model would take up the abandoned request again, and some refuse two user messages running.
            messages.append(AssistantMessage(f"[This turn was {'stopped' if end.error else 'cancelled by the user'}.]"))
        turns.append(PastTurn(own[0].seq, messages))
    return turns


def pruned(message: Spoken, min_length: int) -> Spoken:
    """A long tool result as a note that it was there; any other message as it is."""
    if isinstance(message, ToolResult) and len(message.output) >= min_length:
        note = f"[Tool result pruned — {message.name}: {len(message.output)} chars]"
        return ToolResult(note, message.error, message.call_id, message.name)
    return message
