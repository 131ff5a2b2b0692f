"""Fitting the draft to the model's window. Nothing leaves the log, and the model is told what it cannot see."""

import msgspec

from watchbill.agents.context.draft import Draft, pruned
from watchbill.agents.messages import AssistantMessage, Spoken, ToolResult, UserMessage
from watchbill.agents.providers.model import MOST_TOOLS, Prompt, PromptTooLongError, estimate_tokens
from watchbill.agents.turns.turn import Turn
from watchbill.base.text import shorten

# Cutting rewrites the prefix, so one cut makes room for many more messages.
_SHARE_KEPT = 0.6
_NOTE_TOKENS = 30
_NO_MORE_TOOLS = "[No more tool calls are possible. Answer in words now, and say what is unfinished.]"


def fit(draft: Draft, turn: Turn, *, allow_tools: bool) -> Prompt:
    draft.present += [message for message in turn.messages[draft.taken :] if isinstance(message, Spoken)]
    draft.taken = len(turn.messages)
    prompt = as_prompt(draft, turn, allow_tools=allow_tools)
    excess = prompt.tokens - turn.model.room
    if excess <= 0:
        return prompt
    room = prompt.message_tokens - excess - _NOTE_TOKENS
    _drop_past(draft, int(room * _SHARE_KEPT) - _tokens(draft.present), turn.first_seq)
    if _tokens(draft.present) > room:
        _squeeze(draft.present, room)
    prompt = as_prompt(draft, turn, allow_tools=allow_tools)
    if prompt.tokens > turn.model.room:
        raise PromptTooLongError(
            f"The message needs about {prompt.tokens:,} tokens; {turn.model.name} has room for {turn.model.room:,}.",
            "Shorten it, or use a model with a larger window.",
        )
    turn.emit("warning", code="context_trimmed", message="Earlier messages were left out to fit the model's window.")
    return prompt


def as_prompt(draft: Draft, turn: Turn, *, allow_tools: bool = True) -> Prompt:
    system = turn.runtime.catalogue.hide_secrets(str(draft.system))
    if draft.watermark > turn.window.watermark == 1:
        system += "\n\nEarlier turns of this conversation are left out, because they no longer fit."
    messages = [message for past in draft.past for message in past.messages] + draft.present
    if turn.model.context_apart:
        messages = [part for message in messages for part in _context_apart(message)]
    if not allow_tools and isinstance(last := messages[-1], ToolResult):
        messages[-1] = msgspec.structs.replace(last, output=f"{last.output}\n\n{_NO_MORE_TOOLS}")
    prompt = Prompt(system, messages, [tool.schema for tool in draft.offered[-MOST_TOOLS:]], allow_tools)
    draft.tokens = prompt.tokens
    return prompt


def _context_apart(message: Spoken) -> list[Spoken]:
    if isinstance(message, UserMessage) and message.context:
        return [UserMessage(message.context), AssistantMessage("Noted."), msgspec.structs.replace(message, context="")]
    return [message]


def _tokens(messages: list[Spoken]) -> int:
    return sum(map(estimate_tokens, messages))


def _drop_past(draft: Draft, room: int, present_seq: int) -> None:
    """Keep the newest whole turns that fit, so that no call is parted from its result."""
    start = len(draft.past)
    while start and (room := room - _tokens(draft.past[start - 1].messages)) >= 0:
        start -= 1
    del draft.past[:start]
    draft.watermark = draft.past[0].first_seq if draft.past else present_seq


def _squeeze(messages: list[Spoken], room: int) -> None:
    """Shrink a turn that is too long by itself: older results first, then older rounds, then the newest round."""
    target = room * _SHARE_KEPT
    rounds = [index for index, message in enumerate(messages) if isinstance(message, AssistantMessage)]
    if not rounds:
        return
    size = _tokens(messages)
    for index in range(rounds[-1]):
        if size > target:
            whole, messages[index] = messages[index], pruned(messages[index], 100)
            size -= estimate_tokens(whole) - estimate_tokens(messages[index])
    start = next((index for index in rounds if _tokens([messages[0], *messages[index:]]) <= target), rounds[-1])
    if start > 1:
        note = UserMessage("[Your earlier steps on this request are left out, because they no longer fit.]")
        messages[1:start] = [note]
    limit = room * 3
    while _tokens(messages) > room and (limit := limit * 2 // 3) > 100:
        messages[1:] = [_shortened(message, limit) for message in messages[1:]]


def _shortened(message: Spoken, limit: int) -> Spoken:
    if isinstance(message, ToolResult):
        return msgspec.structs.replace(message, output=shorten(message.output, limit))
    if isinstance(message, UserMessage):
        return msgspec.structs.replace(message, text=shorten(message.text, limit))
    calls = [
        call if len(call.arguments) <= limit else msgspec.structs.replace(call, arguments='{"left_out": "too long"}')
        for call in message.calls
    ]
    return msgspec.structs.replace(message, text=shorten(message.text, limit), calls=calls)
