"""The prompt that a message would get, with what each step adds to it."""

from msgspec import Struct

from watchbill.agents.context.assembly import Step, assemble
from watchbill.agents.context.draft import Draft
from watchbill.agents.context.fitting import as_prompt, fit
from watchbill.agents.messages import Spoken
from watchbill.agents.providers.model import ToolSchema, estimate_tokens, text_tokens
from watchbill.agents.turns.turn import Turn


class StepCost(Struct):
    step: str
    tokens: int


class Preview(Struct):
    """Token counts are estimates."""

    bot_id: str
    model: str
    window: int
    tokens: int
    steps: list[StepCost]
    left_out: list[str]
    system: str
    tools: list[ToolSchema]
    callable_tools: list[str]
    messages: list[Spoken]


async def preview(turn: Turn) -> Preview:
    """The turn is prepared, and is never stored."""
    steps = [
        StepCost(
            "history", sum(estimate_tokens(e.message) for e in turn.window.entries if isinstance(e.message, Spoken))
        )
    ]

    def count(step: Step, draft: Draft) -> None:
        message = getattr(draft, "user_message", None)
        size = as_prompt(draft, turn).tokens + (estimate_tokens(message) if message else text_tokens(str(draft.riders)))
        steps.append(StepCost(step.__name__, size - sum(earlier.tokens for earlier in steps)))

    draft = await assemble(turn, count)
    turn.messages.append(draft.user_message)
    prompt = fit(draft, turn, allow_tools=True)
    return Preview(
        turn.bot.id,
        turn.model.name,
        turn.model.window,
        prompt.tokens,
        steps,
        draft.system.cut + draft.riders.cut,
        prompt.system,
        prompt.tools,
        list(draft.tools),
        prompt.messages,
    )
