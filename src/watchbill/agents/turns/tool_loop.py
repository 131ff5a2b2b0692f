"""The tool loop. Each step is chosen from the end of the log alone, so a turn goes on from wherever it was left."""

import asyncio
from collections.abc import Sequence

from watchbill.agents.channels import Channels
from watchbill.agents.context.draft import Draft
from watchbill.agents.context.steps import assemble
from watchbill.agents.context.window import fit
from watchbill.agents.messages import AssistantMessage, Check, Message, Spoken, ToolResult, UserMessage
from watchbill.agents.providers.model import ModelError, PromptTooLongError
from watchbill.agents.tools.dispatch import dispatch
from watchbill.agents.turns.turn import Reply, Turn

_LONGEST_RETRY_WAIT = 120


async def play(turn: Turn, channels: Channels) -> Reply:
    draft = await assemble(turn)
    if not turn.messages:
        check = [Check("before", turn.request.check)] if turn.request.check else []
        await turn.append(draft.user_message, *check)
    while True:
        last = next(message for message in reversed(turn.messages) if isinstance(message, Spoken))
        if calls := turn.unanswered_calls():
            await turn.append(await dispatch(turn, draft.tools, calls[0]))
        elif not isinstance(last, AssistantMessage):
            await turn.append(await _ask_model(turn, draft, channels))
        elif send_back := await turn.seams.end_of_turn(turn):
            turn.model = send_back.model or turn.model
            turn.emit("sent_back", text=send_back.text)
            await turn.append(UserMessage(send_back.text, origin="gate"))
        else:
            used = [message.name for message in turn.messages if isinstance(message, ToolResult)]
            return Reply(last.text, list(dict.fromkeys(used)))


async def _ask_model(turn: Turn, draft: Draft, channels: Channels) -> AssistantMessage:
    """One answer from the model. Passing faults are tried again, and a prompt that it finds too long is cut down."""
    warning = _reason_to_stop(turn)
    if warning:
        turn.emit("warning", code=warning[0], message=warning[1])
    retries = 0
    while True:
        watermark = draft.watermark
        prompt = fit(draft, turn, allow_tools=not warning)
        if draft.watermark != watermark:
            await channels.raise_watermark(turn.session_id, draft.watermark)
        try:
            answer = await turn.model.complete(prompt, str(turn.request.attempt_id or turn.id), turn.emit)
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
        else:
            return _accepted(turn, answer, allow_tools=not warning)


def _accepted(turn: Turn, answer: AssistantMessage, *, allow_tools: bool) -> AssistantMessage:
    if not allow_tools:
        answer.calls = []  # Not every server obeys `tool_choice`.
    if answer.calls and answer.text:
        turn.emit("assistant_text", text=answer.text)
    if not answer.calls and not answer.text:
        turn.emit("warning", code="empty_response", message="The model gave no answer.")
    elif answer.cut_off:
        turn.emit("warning", code="max_tokens", message="The answer was cut off at the model's limit.")
    return answer


def _reason_to_stop(turn: Turn) -> tuple[str, str] | None:
    """The warning's code and text, if the model must now answer without tools."""
    rounds = _rounds_since_prompt(turn.messages)
    limit = turn.request.max_iterations or turn.settings.agent_max_iterations
    if len(rounds) >= limit:
        return "max_iterations", f"The limit of {limit} rounds of tool calls was reached."
    if any(rounds[-3 * length :] == rounds[-length:] * 3 for length in range(1, len(rounds) // 3 + 1)):
        return "tool_loop_detected", "The same tool calls were made three times running."
    return None


def _rounds_since_prompt(messages: Sequence[Message]) -> list[list[tuple[str, str]]]:
    rounds: list[list[tuple[str, str]]] = []
    for message in messages:
        if isinstance(message, UserMessage):
            rounds.clear()
        elif isinstance(message, AssistantMessage):
            rounds.append([(call.name, call.arguments) for call in message.calls])
    return rounds
