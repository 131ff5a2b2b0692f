"""Every call of a model goes through here: its retries, its fallbacks, and the record of what it cost."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from watchbill.agents.attachments import show_media
from watchbill.agents.catalogue.bot import ModelParams
from watchbill.agents.catalogue.values import Fallback
from watchbill.agents.messages import AssistantMessage, Attachment, UserMessage
from watchbill.agents.providers.directory import unheard
from watchbill.agents.providers.model import Emit, Model, ModelError, Prompt, PromptTooLongError
from watchbill.agents.providers.services import OpenAICompatible
from watchbill.agents.providers.settings import ProviderSettings
from watchbill.agents.providers.written_calls import written_calls
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError

T = TypeVar("T")
FittedPrompt = Callable[[], Awaitable[Prompt]]

_LONGEST_RETRY_WAIT = 120


async def ask(turn: Turn, fitted_prompt: FittedPrompt) -> AssistantMessage:
    """The turn's next answer. `fitted_prompt` fits the prompt to `turn.model`, which a fallback replaces."""
    wanted = turn.model
    failures: list[tuple[Model, ModelError]] = []
    async for model in _models_to_try(turn):
        if failures:
            failed, error = failures[-1]
            turn.emit("llm_fallback", from_model=failed.name, to_model=model.name, reason=error.reason)
        elif model is not wanted:
            turn.emit("llm_cooldown_skip", model=wanted.name, using=model.name)
        turn.model = model
        try:
            answer = await _retried(turn, model, partial(_answer, turn, fitted_prompt))
        except ModelError as error:
            failures.append((model, error))
            if error.reason == "set_up" and model is wanted:  # A fallback would hide a wrong key or name for good.
                break
            continue
        for failed, failure in failures:
            if not isinstance(failure, PromptTooLongError):
                await turn.runtime.providers.cooldowns.start(failed)
        if failures and model is not wanted:
            turn.emit("fallback", original_model=wanted.name, fallback_model=model.name, reason=failures[0][1].reason)
        return answer
    raise _together(failures)


async def ask_aside(turn: Turn, purpose: str, instructions: str, text: str, *, model: str, max_tokens: int) -> str:
    """One question outside the conversation, such as for a summary. It may come after the turn's end."""
    asked = replace(turn.model, name=model or turn.model.name, params=ModelParams(max_tokens=max_tokens))
    try:
        return (await _complete(turn, asked, purpose, Prompt(instructions, [UserMessage(text)], []), unheard)).text
    finally:
        if turn.finished or not turn.messages:  # Otherwise the turn's end will store it.
            turn.runtime.traces.keep(turn)


async def transcribe(turn: Turn, audio: Attachment, data: bytes) -> str:
    settings = turn.settings.section(ProviderSettings)
    named = settings.transcription_provider_id
    provider = turn.runtime.providers.choose(named, "") if named else turn.model.provider
    advice = "Set TRANSCRIPTION_PROVIDER_ID and TRANSCRIPTION_MODEL to a provider and a model that can, or send text."
    if not isinstance(provider, OpenAICompatible):
        raise ModelError(f"The provider {provider.id} cannot transcribe audio.", advice)
    model = Model(provider, settings.transcription_model or provider.transcriber, turn.model.stated_window)
    call = partial(provider.transcribe, model.name, audio, data, turn.run_id)
    try:
        return (await _retried(turn, model, partial(_metered, turn, model, "transcription", 0, call))).text
    except ModelError as error:
        cause = f"The audio could not be transcribed. {error.cause}"
        raise ModelError(cause, error.next_step if error.transient else advice, error.reason) from error


async def _metered(
    turn: Turn, model: Model, purpose: str, prompt_tokens: int, call: Callable[[], Awaitable[AssistantMessage]]
) -> AssistantMessage:
    """The one way to a call that may cost money."""
    started = time.monotonic()
    fire = partial(turn.runtime.integrations.fire_for, turn, model=model.name, purpose=purpose)
    fire("before_transcription" if purpose == "transcription" else "before_llm_call")
    answer = await turn.runtime.budgets.spend(turn, model, prompt_tokens, call)
    fire("after_llm_call", tokens=answer.usage, cost_usd=answer.cost_usd)
    turn.runtime.traces.note_usage(turn, purpose, answer, time.monotonic() - started)
    return answer


async def _complete(turn: Turn, model: Model, purpose: str, prompt: Prompt, emit: Emit) -> AssistantMessage:
    call = partial(model.provider.complete, model, prompt, turn.run_id, emit, turn.runtime.catalogue.secrets)
    return await _metered(turn, model, purpose, prompt.tokens, call)


async def _answer(turn: Turn, fitted_prompt: FittedPrompt) -> AssistantMessage:
    while True:
        prompt = await fitted_prompt()
        await show_media(turn, prompt)
        if turn.settings.section(ProviderSettings).prompt_cache_enabled:
            prompt.cache_key = str(turn.session_id)
        try:
            answer = await _complete(turn, turn.model, "answer", prompt, turn.emit)
        except PromptTooLongError:
            if not turn.model.narrow_window(prompt):
                raise
        else:
            answer.text = turn.runtime.catalogue.hide_secrets(answer.text)
            if prompt.allow_tools and not answer.calls:
                answer.text, answer.calls = written_calls(answer.text, turn.draft.tools)
            if answer.heard:
                turn.hear(answer.heard)
            return answer


async def _retried(turn: Turn, model: Model, call: Callable[[], Awaitable[T]]) -> T:
    settings, retries = turn.settings, 0
    while True:
        try:
            return await call()
        except ModelError as error:
            if not error.transient or retries == settings.llm_max_retries or error.retry_after > _LONGEST_RETRY_WAIT:
                raise
            first = settings.llm_retry_initial_wait
            if error.reason == "rate_limited":
                first = settings.section(ProviderSettings).llm_rate_limit_initial_wait or 4 * first
            # Turns that failed together must not all come back together.
            wait = error.retry_after or round(min(first * 2**retries, _LONGEST_RETRY_WAIT) * random.uniform(0.5, 1), 3)
            retries += 1
            retry = {"attempt": retries, "max_retries": settings.llm_max_retries, "wait_seconds": wait}
            turn.emit("llm_retry", **retry, reason=error.reason, model=model.name, message=error.cause)
            await asyncio.sleep(wait)


async def _models_to_try(turn: Turn) -> AsyncIterator[Model]:
    """Each once, and those that are cooling down last. A fallback is looked for only when it is needed."""
    cooling, seen = [], set()
    async for model in _with_fallbacks(turn):
        if model.address not in seen:
            seen.add(model.address)
            if turn.runtime.providers.cooldowns.holds(model):
                cooling.append(model)
            else:
                yield model
    for model in cooling:
        yield model


async def _with_fallbacks(turn: Turn) -> AsyncIterator[Model]:
    yield (first := turn.model)
    settings = turn.settings.section(ProviderSettings)
    own = [*map(Fallback.model_validate, turn.request.fallback_models)]
    fallbacks = [*(own or turn.channel.config.fallback_models or turn.bot.fallback_models)]
    if settings.llm_fallback_model or settings.llm_fallback_provider_id:
        fallbacks.append(Fallback(model=settings.llm_fallback_model, provider_id=settings.llm_fallback_provider_id))
    for fallback in fallbacks:
        try:
            model = await turn.runtime.providers.model(turn, fallback.provider_id or first.provider.id, fallback.model)
        except WatchbillError as error:
            turn.emit("warning", code="fallback_unavailable", message=f"A fallback was passed over. {error.cause}")
        else:
            yield model


def _together(failures: list[tuple[Model, ModelError]]) -> ModelError:
    (_, first), *others = failures
    if not others:
        return first
    also = [f"{model.name} failed too. {error.cause}" for model, error in others]
    return ModelError(" ".join([first.cause, *also]), first.next_step, first.reason, retry_after=first.retry_after)
