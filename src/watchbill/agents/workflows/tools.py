"""The `manage_workflow` tool."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, Field

from watchbill.agents.catalogue.item import validated
from watchbill.agents.context.tools import readable_channel
from watchbill.agents.messages import ToolResult
from watchbill.agents.tasks.lineage import Lineage
from watchbill.agents.tools.tool import Given, Tool, as_json
from watchbill.agents.turns.turn import Turn
from watchbill.agents.workflows.definition import Workflow
from watchbill.agents.workflows.run import Run, Trigger
from watchbill.base.errors import NotFoundError, UsageError
from watchbill.base.text import load_json, shorten

_Parsed = BeforeValidator(lambda value: load_json(value or "null") if isinstance(value, str) else value, str)
_SUMMARY = {"id", "name", "description", "params"}


class ManageWorkflow(BaseModel):
    """List, read, create or trigger workflows, and read their runs. A run goes on in the background."""

    action: Literal["list", "get", "trigger", "create", "get_run", "list_runs"]
    id: str = Field(default="", description="The workflow")
    run_id: UUID | None = None
    params: Annotated[dict[str, Any] | None, _Parsed] = Field(default=None, description="A JSON object")
    bot_id: str = ""
    channel_id: UUID | None = None
    session_mode: Literal["isolated", "shared"] | None = None
    name: str = ""
    description: str = ""
    steps: Annotated[list[Any] | None, _Parsed] = Field(default=None, description='JSON: [{"id": ..., "prompt": ...}]')
    defaults: Annotated[dict[str, Any] | None, _Parsed] = Field(default=None, description="A JSON object")
    include_definitions: bool = False
    full_results: bool = False


async def _list(turn: Turn, given: ManageWorkflow) -> object:
    shown = None if given.include_definitions else _SUMMARY
    return [_described(workflow, shown) for workflow in turn.runtime.catalogue.all(Workflow).values()]


async def _get(turn: Turn, given: ManageWorkflow) -> object:
    return _described(turn.runtime.catalogue.get(Workflow, given.id))


async def _create(turn: Turn, given: ManageWorkflow) -> object:
    fields = given.model_dump(include={*_SUMMARY, "steps", "defaults", "session_mode"})
    return _described(await turn.runtime.catalogue.create(Workflow, fields, "tool"), _SUMMARY)


async def _trigger(turn: Turn, given: ManageWorkflow) -> object:
    lineage, workflow = await Lineage.of(turn), turn.runtime.catalogue.get(Workflow, given.id)
    bot_id = given.bot_id or workflow.defaults.bot_id or turn.bot.id
    if bot_id not in (turn.bot.id, workflow.defaults.bot_id):
        bot_id = lineage.delegate(bot_id).id
    channel = await readable_channel(turn, given.channel_id)
    asked = given.model_dump(include={"params", "session_mode"}) | {"bot_id": bot_id, "channel_id": channel.id}
    inherited = lineage.inherited() | {"depth": lineage.deeper()}
    if lineage.parent is None:  # A chat has no budget to hand down, so the run has the workflow's.
        del inherited["budget"]
    await lineage.admit()
    trigger = validated(Trigger, asked, "trigger")
    return _summary(await turn.runtime.workflows.trigger(workflow.id, trigger, by="tool", **inherited))


async def _get_run(turn: Turn, given: ManageWorkflow) -> object:
    if not given.run_id:
        raise UsageError("get_run needs a run_id.")
    run = await turn.runtime.workflows.get(given.run_id)
    if not _concerns(run, turn):
        raise NotFoundError(f"You have no run {run.id}.", "list_runs shows yours.")
    steps = [state.model_dump(include={"id", "status", "result", "error"}) for state in run.step_states]
    for step in steps:
        step["result"] = step["result"] if given.full_results else shorten(step["result"] or "", 500)
    return _summary(run) | {"steps": steps}


async def _list_runs(turn: Turn, given: ManageWorkflow) -> object:
    return [_summary(run) for run in await turn.runtime.workflows.runs(given.id or None) if _concerns(run, turn)][:20]


def _concerns(run: Run, turn: Turn) -> bool:
    return turn.bot.id in (run.bot_id, run.made_by) or turn.channel.id == run.channel_id


def _described(workflow: Workflow, keys: set[str] | None = None) -> dict[str, Any]:
    return workflow.model_dump(mode="json", include=keys, exclude={"source_path"}, exclude_unset=True)


def _summary(run: Run) -> dict[str, Any]:
    return {"run_id": run.id} | run.model_dump(
        include={"workflow_id", "status", "error", "created_at"}, exclude_none=True
    )


_ACTIONS: dict[str, Callable[[Turn, ManageWorkflow], Awaitable[object]]] = {
    "list": _list,
    "get": _get,
    "create": _create,
    "trigger": _trigger,
    "get_run": _get_run,
    "list_runs": _list_runs,
}


async def _manage(turn: Turn, given: ManageWorkflow) -> ToolResult:
    return ToolResult(as_json(result=await _ACTIONS[given.action](turn, given)))


async def _caution(runtime: object, given: Given) -> str:
    return "A workflow's steps can use any bot and any tool." if given["action"] == "create" else ""


TOOLS = [Tool.typed("manage_workflow", ManageWorkflow, _manage, caution=_caution)]
