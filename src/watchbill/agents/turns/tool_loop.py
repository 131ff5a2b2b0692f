"""The tool loop. Each step is chosen from the end of the log alone, so a turn goes on from wherever it was left."""

from collections.abc import Sequence

from watchbill.agents.context.assembly import assemble
from watchbill.agents.context.fitting import fit
from watchbill.agents.messages import AssistantMessage, Check, Message, Spoken, ToolResult, UserMessage
from watchbill.agents.providers.calling import ask
from watchbill.agents.providers.model import Prompt
from watchbill.agents.tools.dispatch import run_calls
from watchbill.agents.turns.repetition import repeated_failure
from watchbill.agents.turns.turn import Reply, Turn
from watchbill.base.errors import WatchbillError


async def play(turn: Turn) -> Reply:
    draft = await assemble(turn)
    if not turn.messages:
        check = [Check("before", turn.request.check)] if turn.request.check else []
        await turn.append(draft.user_message, *check)
    else:
        draft.memo.last_seen = turn.window.current_memo().last_seen  # These riders come too late to be sent.
    while True:
        last = next(message for message in reversed(turn.messages) if isinstance(message, Spoken))
        if turn.unanswered_calls():
            await run_calls(turn)
        elif not isinstance(last, AssistantMessage):
            await turn.append(await _next_answer(turn))
        elif send_back := await turn.seams.end_of_turn(turn):
            turn.model = send_back.model or turn.model
            turn.emit("sent_back", text=send_back.text)
            await turn.append(UserMessage(send_back.text, origin="gate", attempt=send_back.attempt))
        else:
            used = [message.name for message in turn.messages if isinstance(message, ToolResult)]
            return Reply(last.text, list(dict.fromkeys(used)))


async def _next_answer(turn: Turn) -> AssistantMessage:
    draft, warning = turn.draft, _reason_to_stop(turn)
    if warning:
        turn.emit("warning", code=warning[0], message=warning[1])

    async def fitted_prompt() -> Prompt:
        first, watermark = not draft.taken, draft.watermark
        prompt = fit(draft, turn, allow_tools=not warning)
        if draft.watermark != watermark or draft.memo != turn.window.memo:
            await turn.runtime.channels.save_window(turn.session_id, draft.watermark, draft.memo)
            turn.window.memo = draft.memo.copy()
        if first:
            room, used = turn.model.room, prompt.tokens
            budget = {"total_tokens": room, "consumed_tokens": used, "remaining_tokens": room - used}
            turn.emit("context_budget", utilization=round(used / room, 3), **budget)
        return prompt

    return _accepted(turn, await ask(turn, fitted_prompt), allow_tools=not warning)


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
    if reason := repeated_failure(turn.messages):
        # Nobody would read a warning, and with no check to decide it, the task must not count as done.
        if turn.request.unattended and not turn.request.verify:
            raise WatchbillError(f"The bot was stopped. {reason}")
        return "tool_loop_detected", reason
    rounds = _rounds_since_prompt(turn.messages)
    limit = turn.request.max_iterations or turn.channel.config.max_iterations or turn.settings.agent_max_iterations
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
