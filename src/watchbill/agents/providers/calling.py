"""Every call of a model goes through here."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from watchbill.agents.messages import AssistantMessage, UserMessage
from watchbill.agents.providers.model import ModelError, Prompt, PromptTooLongError
from watchbill.agents.turns.turn import Turn

_LONGEST_RETRY_WAIT = 120


async def ask(turn: Turn, fitted_prompt: Callable[[], Awaitable[Prompt]]) -> AssistantMessage:
    """The turn's next answer. `fitted_prompt` fits the prompt to `turn.model`, and is asked again when that changes."""
    retries = 0
    while True:
        prompt = await fitted_prompt()
        try:
            return await turn.model.complete(prompt, turn.run_id, turn.emit)
        except PromptTooLongError:
            if not turn.model.narrow_window(prompt):
                raise
        except ModelError as error:
            if not error.transient or retries == turn.settings.llm_max_retries:
                raise
            wait = min(error.retry_after or turn.settings.llm_retry_initial_wait * 2**retries, _LONGEST_RETRY_WAIT)
            retries += 1
            retry = {"attempt": retries, "max_retries": turn.settings.llm_max_retries, "wait_seconds": wait}
            turn.emit("llm_retry", **retry, reason=error.cause, model=turn.model.name)
            await asyncio.sleep(wait)


async def ask_aside(turn: Turn, purpose: str, instructions: str, text: str, *, model: str, max_tokens: int) -> str:
    """One question outside the conversation, such as for a summary. It may come after the turn's end."""
    asked = replace(turn.model, name=model or turn.model.name, max_tokens=max_tokens)
    answer = await asked.complete(Prompt(instructions, [UserMessage(text)], []), turn.run_id, lambda type, **_: None)
    turn.trace(purpose, model=asked.name, tokens=answer.usage, cost_usd=answer.cost_usd)
    return answer.text
