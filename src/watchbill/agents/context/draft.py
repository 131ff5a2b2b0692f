"""The prompt while it is being assembled.

Providers cache a prompt's prefix. So what is stable goes in `system`, history only grows, and what changes from turn
to turn goes in `riders`, which are stored with the user's message and replayed unchanged.
"""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from watchbill.agents.catalogue.carapace import Delegate
from watchbill.agents.catalogue.documents import Skill
from watchbill.agents.catalogue.values import SkillEntry
from watchbill.agents.messages import AssistantMessage, Entry, Spoken, ToolResult, TurnEnd, UserMessage
from watchbill.agents.tools.tool import Tool
from watchbill.agents.window import Memo
from watchbill.base.text import shorten


@dataclass
class PastTurn:
    first_seq: int
    messages: list[Spoken]


@dataclass
class Equipment:
    """What the bot has in this turn, by name. The first mention of anything stands."""

    local_tools: list[str]
    mcp_servers: list[str]
    client_tools: list[str]
    pinned_tools: list[str]
    carapaces: list[str]
    skills: dict[str, SkillEntry] = field(default_factory=dict)
    delegates: dict[str, Delegate] = field(default_factory=dict)

    def add_skills(self, entries: Iterable[SkillEntry]) -> None:
        for entry in entries:
            self.skills.setdefault(entry.id, entry)

    def grant(self, *tools: str) -> None:
        """Grant and pin tools that a step's text tells the model to use."""
        self.local_tools += tools
        self.pinned_tools += tools


@dataclass
class Texts:
    """Blocks of text with an allowance. No block takes over half of what is left, so later ones still find room."""

    room: int
    hide_secrets: Callable[[str], str]
    blocks: list[str] = field(default_factory=list)
    cut: list[str] = field(default_factory=list)
    """The names of those that did not fit whole."""

    def add(self, name: str, text: str) -> None:
        text = self.hide_secrets(text)
        if len(text) > (most := self.room // 2):
            self.cut.append(name)
            text = f"{text[: max(0, most - 100)]}\n[The rest of {name} is left out, because it does not fit.]".strip()
        if text:
            self.blocks.append(text)
            self.room -= len(text)

    def __str__(self) -> str:
        return "\n\n".join(self.blocks)


@dataclass
class Draft:
    past: list[PastTurn]
    watermark: int
    """The `seq` of the oldest message that is still shown."""
    memo: Memo
    equipment: Equipment
    system: Texts
    riders: Texts
    workspace_skills: dict[str, Skill] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """The workspace's files that are shown whole, by the names that tools know."""
    mentioned: dict[str, list[str]] = field(default_factory=dict)
    """The `skills`, `tools` and `bots` that the user's message names."""
    tools: dict[str, Tool] = field(default_factory=dict)
    """All that may be called, offered or not."""
    user_message: UserMessage = field(init=False)
    present: list[Spoken] = field(default_factory=list)
    """This turn's messages as the model is shown them, which may be less than the log holds."""
    taken: int = 0
    """How many of the turn's stored messages `present` stands for."""
    tokens: int = 0
    """The size of the latest prompt."""

    @property
    def offered(self) -> list[Tool]:
        return [self.tools[name] for name in self.memo.offered if name in self.tools]

    def offer(self, names: Iterable[str]) -> None:
        self.memo.offered += [
            name for name in dict.fromkeys(names) if name in self.tools and name not in self.memo.offered
        ]

    def show_files(self, group: str, files: dict[str, str]) -> None:
        """Put files in the prefix as they were when it was laid, and let changes since ride with the message."""
        files = {name: self.system.hide_secrets(text) for name, text in files.items()}
        self.files |= files
        first = self.memo.first_seen.setdefault(group, files)
        last = self.memo.last_seen.get(group, first)
        for name, text in first.items():
            self.system.add(name, f"## {name}\n{text}")
        for name in sorted(last.keys() | files.keys()):
            if last.get(name) != files.get(name):
                self.riders.add(f"the change to {name}", _change(name, last.get(name, ""), files.get(name, "")))
                self.memo.last_seen[group] = files


def _change(name: str, old: str, new: str) -> str:
    if not new:
        return f"{name} is now gone or empty."
    difference = "\n".join(list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=1))[2:])
    return f"{name} has changed:\n{difference}" if len(difference) < len(new) // 2 else f"{name} now reads:\n{new}"


def past_turns(entries: list[Entry]) -> list[PastTurn]:
    turns = []
    for _, group in groupby(entries, lambda entry: entry.turn):
        own = list(group)
        messages: list[Spoken] = [entry.message for entry in own if isinstance(entry.message, Spoken)]
        end = own[-1].message
        if isinstance(end, TurnEnd) and end.status != "done" and not isinstance(messages[-1], AssistantMessage):
            if len(messages) == 1 and isinstance(unanswered := messages[0], UserMessage):
                messages = [UserMessage(shorten(unanswered.for_model, 2000))]  # It may have failed for its size.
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
