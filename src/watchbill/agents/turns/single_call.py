"""A turn that makes one given tool call, and asks no model.

It is logged as any call is, so it obeys the policies, waits for approvals across restarts, and never runs twice.
"""

from typing import NoReturn

from watchbill.agents.context.assembly import assemble
from watchbill.agents.messages import AssistantMessage, ToolCall, ToolResult
from watchbill.agents.providers.definition import ProviderDefinition
from watchbill.agents.providers.model import Model
from watchbill.agents.providers.provider import Provider
from watchbill.agents.tools.dispatch import run_calls
from watchbill.agents.turns.turn import Reply, Turn
from watchbill.base.errors import WatchbillError
from watchbill.base.text import load_json, shorten

_LONGEST = 365 * 86_400  # The task has a time limit of its own.


class _Nobody(Provider):
    def wire(self, *_: object) -> NoReturn:
        raise WatchbillError("This turn has no model.")

    async def complete(self, *_: object, **__: object) -> NoReturn:
        self.wire()


def no_model() -> Model:
    """Tools size their results by the model's window, so there must be one, even where no provider is set up."""
    return Model(_Nobody(ProviderDefinition(id="none", provider_type="ollama"), 0), "none", 128_000)


async def play(turn: Turn, call: ToolCall) -> Reply:
    """Its reply is what the tool gave. A refusal, an error, and a command's non-zero exit status all fail it."""
    turn.workspace.options = turn.workspace.options.model_copy(update={"timeout": _LONGEST})
    draft = await assemble(turn)
    if not turn.messages:
        await turn.append(draft.user_message, AssistantMessage("", [call]))
    await run_calls(turn)
    result = next(message for message in turn.messages if isinstance(message, ToolResult))
    text, problem = _reading(result)
    if isinstance(turn.messages[-1], ToolResult):
        await turn.append(AssistantMessage(text, metadata={"trigger": "tool"}))
    if problem:
        raise WatchbillError(problem)
    return Reply(text, [call.name])


def _reading(result: ToolResult) -> tuple[str, str]:
    """The output as a person would quote it, and what went wrong."""
    whole = result.whole or result.output
    try:
        fields = load_json(whole)
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        return ("", whole) if result.error else (whole, "")
    if result.name == "exec_command" and "exit_code" in fields:
        status, said = fields["exit_code"], shorten((fields["stderr"] or fields["stdout"]).strip(), 500)
        problem = "" if status == 0 else f"The command exited with status {status}. {said}"
        return fields["stdout"].strip(), problem.strip()
    return ("", str(fields.get("error") or whole)) if result.error else (whole, "")
