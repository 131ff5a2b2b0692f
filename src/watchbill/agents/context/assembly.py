"""The steps of context assembly, in their order. They run once, when a turn begins."""

from collections.abc import Awaitable, Callable
from pkgutil import resolve_name

from watchbill.agents.context.draft import Draft, Equipment, Texts, past_turns
from watchbill.agents.turns.turn import Turn

Step = Callable[[Draft, Turn], Awaitable[None]]

_NAMES = [
    "instructions:bot_prompt",
    "instructions:current_time",
    "history:pruning",
    "skills:workspace_skills",
    "equipment:channel_overrides",
    "equipment:integration_activation",
    "equipment:carapaces",
    "workspace_files:memory",
    "workspace_files:channel_files",
    "mentions:mentions",
    "skills:skills",
    "equipment:delegates",
    "history:sections",
    "workspace_files:workspace_retrieval",
    "tool_choice:tools",
    "instructions:channel_prompt",
    "instructions:user_message",
]
"""Each is a function in a module of this package, so a new one is a line here."""

STEPS: list[Step] = [resolve_name(f"{__package__}.{name}") for name in _NAMES]

# Characters for each token of the model's room: about a half of it for the system prompt, and a fifth for riders.
_SYSTEM_SHARE, _RIDERS_SHARE = 1.6, 0.65


async def assemble(turn: Turn, after_each: Callable[[Step, Draft], None] = lambda step, draft: None) -> Draft:
    bot, room = turn.bot, turn.model.room
    own = Equipment([*bot.local_tools], [*bot.mcp_servers], [*bot.client_tools], [*bot.pinned_tools], [*bot.carapaces])
    own.add_skills(bot.skills)
    turn.draft = draft = Draft(
        past_turns([entry for entry in turn.window.entries if entry.turn != turn.id]),
        turn.window.watermark,
        turn.window.current_memo(),
        own,
        Texts(int(room * _SYSTEM_SHARE), turn.runtime.catalogue.hide_secrets),
        Texts(int(room * _RIDERS_SHARE), turn.runtime.catalogue.hide_secrets),
    )
    for step in STEPS:
        await step(draft, turn)
        after_each(step, draft)
    if cut := draft.system.cut + draft.riders.cut:
        turn.emit("warning", code="context_trimmed", message=f"Cut to fit the model's window: {', '.join(cut)}.")
    return draft
