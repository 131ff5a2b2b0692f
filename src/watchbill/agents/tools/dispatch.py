"""Running one stored call. Whatever goes wrong becomes a result, and the turn goes on."""

import logging

from pydantic import ValidationError

from watchbill.agents.context.long_results import condense
from watchbill.agents.messages import AssistantMessage, ToolCall, ToolResult
from watchbill.agents.tools.tool import Tool, ToolUse, failure
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError
from watchbill.base.text import storable

log = logging.getLogger(__name__)

_INTERRUPTED = "This call was interrupted, and may or may not have taken effect. Check before you repeat it."


async def run_calls(turn: Turn) -> None:
    """Answer the calls of the model's last message, storing each result as it comes."""
    for call in turn.unanswered_calls():
        await turn.append(await _dispatch(turn, turn.draft.tools, call))


async def recover_calls(turn: Turn) -> None:
    """For a turn that was taken over. Any call without a result may have run, so none is run again."""
    await abandon_calls(turn)


async def abandon_calls(turn: Turn) -> None:
    if calls := turn.unanswered_calls():
        await turn.append(*(failure(call, _INTERRUPTED) for call in calls))


async def _dispatch(turn: Turn, granted: dict[str, Tool], call: ToolCall) -> ToolResult:
    turn.emit("tool_start", tool=call.name, args=call.arguments)
    try:
        result = await _run(turn, granted, call)
    except Exception as error:
        reason = turn.runtime.catalogue.hide_secrets(storable(_reason(error)))
        turn.emit("tool_result", tool=call.name, error=reason)
        return failure(call, reason)
    result.call_id, result.name = call.id, call.name
    result.output = turn.runtime.catalogue.hide_secrets(result.output)
    result = await condense(turn, result)
    turn.emit("tool_result", tool=call.name, **({"summarized": True} if result.whole else {}))
    return result


async def _run(turn: Turn, granted: dict[str, Tool], call: ToolCall) -> ToolResult:
    tool = granted.get(call.name)
    if tool is None:
        raise WatchbillError(f"There is no tool {call.name!r}.", f"The tools are: {', '.join(granted) or 'none'}.")
    asking = next(message for message in reversed(turn.messages) if isinstance(message, AssistantMessage))
    if asking.cut_off and call is asking.calls[-1]:
        raise WatchbillError("This call was cut off at the token limit, and was not run.", "Send less at a time.")
    arguments = call.parsed()
    if arguments is None:
        raise WatchbillError("The arguments are not a JSON object.")
    await turn.seams.before_tool(turn, ToolUse(call.name, arguments, tool.writes(turn, arguments)))
    return await tool.run(turn, arguments)


def _reason(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
    if not isinstance(error, WatchbillError | OSError):
        log.error("A tool failed unexpectedly.", exc_info=error)
    return " ".join(str(error).splitlines())
