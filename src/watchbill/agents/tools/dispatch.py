"""Running stored calls. Whatever goes wrong becomes a result, and the turn goes on.

Calls run in batches, and a batch begins only when the results before it are stored. A call that needs approval is a
batch of its own. So while an approval is unused, neither its call nor any later one can have run.
"""

import asyncio
import logging
import time
from dataclasses import dataclass, field

from pydantic import ValidationError

from watchbill.agents.context.long_results import condense
from watchbill.agents.messages import AssistantMessage, ToolCall, ToolResult
from watchbill.agents.tools.policies import Ruling, ruling
from watchbill.agents.tools.settings import ToolSettings
from watchbill.agents.tools.tool import Given, Tool, ToolUse, failure
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import MachineError, WatchbillError
from watchbill.base.text import argument_lines, map_strings, storable

log = logging.getLogger(__name__)

INTERRUPTED = "This call was interrupted, and may or may not have taken effect. Check before you repeat it."
_UNAPPROVED = {"denied": "it was denied", "expired": "nobody decided in time"}


@dataclass
class _Plan:
    """A call, and what is settled before it runs."""

    call: ToolCall
    tool: Tool | None
    arguments: Given = field(default_factory=dict)
    refusal: Exception | None = None
    question: Ruling | None = None
    """Why a person is to be asked."""

    @property
    def parallel(self) -> bool:
        return self.tool is not None and not self.question and self.tool.parallel(self.arguments)


async def run_calls(turn: Turn) -> None:
    """Answer the calls of the model's last message, and store the results in the calls' order."""
    while turn.unanswered_calls():
        first, *others = await _next_batch(turn)
        tasks = [asyncio.create_task(_answer(turn, plan)) for plan in others]
        try:
            await turn.append(await _answer(turn, first))
            for task in tasks:
                await turn.append(await task)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def recover_calls(turn: Turn) -> None:
    """For a turn that was taken over. Unless an approval held them back, its open calls may have run."""
    if turn.unanswered_calls() and not await turn.runtime.approvals.is_holding(turn):
        await abandon_calls(turn)


async def abandon_calls(turn: Turn) -> None:
    if calls := turn.unanswered_calls():
        await turn.runtime.approvals.withdraw(turn)
        await turn.append(*(failure(call, INTERRUPTED) for call in calls))


async def _next_batch(turn: Turn) -> list[_Plan]:
    settings = turn.settings.section(ToolSettings)
    first, *later = turn.unanswered_calls()[: settings.parallel_tool_max_concurrent]
    batch = [await _plan(turn, first)]
    if turn.log.epoch > 1 and await turn.runtime.approvals.is_holding(turn):
        # The rules may have changed since it was asked for, but a call that ran past it could run again.
        batch[0].question = batch[0].question or Ruling("require_approval")
        if batch[0].refusal:
            await turn.runtime.approvals.withdraw(turn)
    for call in later if settings.parallel_tool_execution and batch[0].parallel else ():
        if not (plan := await _plan(turn, call)).parallel:
            break
        batch.append(plan)
    return batch


async def _plan(turn: Turn, call: ToolCall) -> _Plan:
    granted = turn.draft.tools
    plan = _Plan(call, tool := granted.get(call.name))
    try:
        if tool is None:
            raise WatchbillError(f"There is no tool {call.name!r}.", f"The tools are: {', '.join(granted) or 'none'}.")
        plan.arguments = _arguments(turn, call)
        tool.validate(plan.arguments)
        found = await ruling(turn.runtime, turn.bot.id, tool, plan.arguments)
        if found.action == "deny":
            raise WatchbillError("This call is denied by policy.", found.reason)
        plan.question = found if found.action == "require_approval" else None
    except Exception as error:
        plan.refusal = error
    return plan


def _arguments(turn: Turn, call: ToolCall) -> Given:
    asking = next(message for message in reversed(turn.messages) if isinstance(message, AssistantMessage))
    if asking.cut_off and call is asking.calls[-1]:
        raise WatchbillError("This call was cut off at the token limit, and was not run.", "Send less at a time.")
    if (arguments := call.parsed()) is None:
        raise WatchbillError("The arguments are not a JSON object.")
    return arguments


async def _answer(turn: Turn, plan: _Plan) -> ToolResult:
    call, tool, hide = plan.call, plan.tool, turn.runtime.catalogue.hide_secrets
    turn.emit("tool_start", tool=call.name, args=call.arguments)
    turn.runtime.integrations.fire_for(turn, "before_tool_execution", tool_name=call.name, args=call.arguments)
    started = time.monotonic()
    try:
        result = await _run(turn, plan)
        result.call_id, result.name, result.output = call.id, call.name, hide(storable(result.output))
        result.client_action, problem = map_strings(hide, result.client_action), result.output[:500]
    except Exception as error:
        result = failure(call, problem := hide(storable(_reason(error))))
    origin = {"tool_type": tool.kind, "server_name": tool.pack if tool.kind == "mcp" else None} if tool else {}
    turn.trace("tool_call", call_id=call.id, duration_ms=int((time.monotonic() - started) * 1000), **origin)
    turn.runtime.integrations.fire_for(turn, "after_tool_call", tool_name=call.name, error=result.error)
    result = await condense(turn, result)
    notes = {"error": problem if result.error else None, "summarized": result.whole is not None}
    turn.emit("tool_result", tool=call.name, **{name: note for name, note in notes.items() if note})
    return result


async def _run(turn: Turn, plan: _Plan) -> ToolResult:
    if plan.refusal:
        raise plan.refusal
    assert plan.tool
    if plan.question:
        await _ask(turn, plan, plan.question)
    await turn.seams.before_tool(turn, ToolUse(plan.call.name, plan.arguments, plan.tool.writes(turn, plan.arguments)))
    return await plan.tool.run(turn, plan.arguments)


async def _ask(turn: Turn, plan: _Plan, question: Ruling) -> None:
    answer = await turn.seams.approve(f"{question.reason} Run {plan.call.name}?\n{argument_lines(plan.arguments)}")
    if answer is None:
        verdict = await turn.runtime.approvals.ask(turn, plan.call, question.reason, question.timeout)
    else:
        verdict = "approved" if answer else "denied"
    if verdict != "approved":
        raise WatchbillError(f"This call was not approved: {_UNAPPROVED[verdict]}.", question.reason)


def _reason(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
    if isinstance(error, OSError):
        return MachineError.of(error).one_line
    if not isinstance(error, WatchbillError):
        log.error("A tool failed unexpectedly.", exc_info=error)
    return " ".join(str(error).splitlines()) or type(error).__name__
