"""The steps of context assembly, in their order. They run once, when a turn begins."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from watchbill.agents.context.draft import Draft, past_turns, pruned
from watchbill.agents.messages import UserMessage
from watchbill.agents.tools.dispatch import BUILT_IN
from watchbill.agents.turns.turn import Turn

_PRUNING_BATCH = 10


async def current_time(draft: Draft, turn: Turn) -> None:
    now = datetime.now(UTC)
    draft.riders.append(f"Current time: {now.astimezone(turn.settings.timezone):%Y-%m-%d %H:%M %Z} ({now:%H:%M} UTC)")


async def prune_old_results(draft: Draft, turn: Turn) -> None:
    """Pruning rewrites the prefix, so it takes a batch of turns at a time."""
    old = max(0, len(draft.past) - turn.settings.context_pruning_keep_turns)
    for past in draft.past[: old - old % _PRUNING_BATCH]:
        past.messages = [pruned(message, turn.settings.context_pruning_min_length) for message in past.messages]


async def grant_tools(draft: Draft, turn: Turn) -> None:
    """A name that no tool has is skipped: bots' files are shared between installations."""
    granted = [BUILT_IN[name] for name in turn.bot.local_tools if name in BUILT_IN]
    draft.tools |= {tool.name: tool for tool in granted + turn.seams.extra_tools(turn)}


async def bot_prompt(draft: Draft, turn: Turn) -> None:
    draft.system.append(turn.bot.system_prompt)


async def extra_context(draft: Draft, turn: Turn) -> None:
    if text := await turn.seams.extra_context(turn):
        draft.riders.append(text)


async def user_message(draft: Draft, turn: Turn) -> None:
    context = "\n\n".join(draft.riders)
    draft.user_message = UserMessage(
        turn.request.text, context=f"<context>\n{context}\n</context>", metadata=turn.request.metadata
    )


STEPS: list[Callable[[Draft, Turn], Awaitable[None]]] = [
    current_time,
    prune_old_results,
    grant_tools,
    bot_prompt,
    extra_context,
    user_message,
]


async def assemble(turn: Turn) -> Draft:
    watermark = turn.earlier[0].seq if turn.earlier else turn.first_seq
    draft = Draft(past_turns(turn.earlier), watermark)
    for step in STEPS:
        await step(draft, turn)
    return draft
