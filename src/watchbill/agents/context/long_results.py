"""Tool results that are too long to show whole. The log keeps the whole, and the model is told how to read it."""

from contextlib import suppress

from watchbill.agents.context.settings import ContextSettings, first_set
from watchbill.agents.messages import ToolResult
from watchbill.agents.providers.calling import ask_aside
from watchbill.agents.turns.turn import Turn
from watchbill.base.errors import WatchbillError
from watchbill.base.text import shorten

_WANTED_WHOLE = ("get_skill", "get_workspace_skill", "read_conversation_history")
_BOUND_THEMSELVES = ("file", "exec_command")
_INSTRUCTIONS = (
    "Summarise this tool result for an agent that is working on the request. Keep exact names, numbers and errors."
)


async def condense(turn: Turn, result: ToolResult) -> ToolResult:
    """By default only a result that would crowd the window is summarised, since that costs a call and loses detail."""
    settings, options = turn.settings.section(ContextSettings), turn.bot.tool_result_config
    whole, most = result.output, turn.model.result_chars
    threshold = options.threshold or settings.tool_result_summarize_threshold
    if len(whole) <= min(most, threshold or most) or (result.name in _BOUND_THEMSELVES and not threshold):
        return result
    excluded = {*_WANTED_WHOLE, *settings.tool_result_summarize_exclude_tools, *options.exclude_tools}
    tool = turn.draft.tools.get(result.name)
    shown = shorten(whole, most)
    if (
        first_set(options.enabled, settings.tool_result_summarize_enabled)
        and not {result.name, tool and tool.pack} & excluded
    ):
        with suppress(WatchbillError):
            summary = await ask_aside(
                turn,
                "tool_result_summarization",
                _INSTRUCTIONS,
                f"Request: {shorten(turn.text, 500)}\n\nResult of {result.name}:\n{shorten(whole, most * 2)}",
                model=options.model or settings.tool_result_summarize_model,
                max_tokens=options.max_tokens or settings.tool_result_summarize_max_tokens,
            )
            shown = f"[summarized from {len(whole)} chars]\n{summary}" if summary else shown
    if shown != whole:
        result.whole = whole
        result.output = f"{shown}\nFor the full text: read_conversation_history(section='tool:{result.call_id}')"
        turn.draft.tools.setdefault(
            "read_conversation_history", turn.runtime.toolbox.built_in["read_conversation_history"]
        )
        turn.draft.offer(["read_conversation_history"])
    return result
