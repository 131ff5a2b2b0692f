"""The task that carries out a run's current step."""

import json
import shlex
from pathlib import Path
from typing import Any
from uuid import uuid5

from watchbill.agents.tasks.task import Call, Execution, Task
from watchbill.agents.workflows.definition import Step
from watchbill.agents.workflows.run import Run
from watchbill.agents.workflows.templates import Values, render, render_json, render_shell

_SHELL = "exec_command"


def task_of(run: Run) -> Task:
    """The same for as long as the step runs, so it can be added again after a crash."""
    step, values, task_id = run.step, run.values(), run.state.task_id
    assert task_id
    call, shared = _call(step, values), run.session_mode == "shared"
    execution = Execution(
        model_override=step.model,
        system_preamble=_preamble(run),
        tools=(call.name,) if call else step.tools,
        carapaces=step.carapaces,
        allowed_secrets=tuple(name for name in run.definition.secrets if step.secrets is None or name in step.secrets),
    )
    return Task(
        **run.model_dump(include={"channel_id", "depth", "made_by", "budget", "dispatch_type", "dispatch_config"}),
        **step.model_dump(include={"escalate", "task_class"}),
        id=task_id,
        correlation_id=uuid5(task_id, "turn"),
        title=f"{run.workflow_id}: {step.id}"[:500],
        task_type="workflow",
        workflow_run_id=run.id,
        root_id=run.root_id or run.id,
        made_in=run.made_in if run.tries == 1 else None,  # A run counts as one task of the bot that triggered it.
        bot_id=step.bot_id or run.bot_id,
        prompt=f"Run the step {step.id} of the workflow {run.workflow_id}." if call else render(step.prompt, values),
        call=call,
        verify=_check(step, values),
        working_directory=_outside_folder(step),
        execution_config=execution,
        max_run_seconds=step.timeout,
        isolated=not shared,
        in_session=run.session_id,
        earlier_tries=tuple(run.earlier_tries.get(step.id, ())),
        post_result=run.posts_progress and not shared,
        then="step_ended",
    )


def gated_work(run: Run) -> str:
    """What the current step would do, for the person who is to approve it."""
    call = _call(run.step, run.values())
    return f"{call.name} {call.arguments}" if call else render(run.step.prompt, run.values())


def _outside_folder(step: Step) -> str:
    """A whole path takes the place of the bot's workspace. Any other is a folder within it."""
    folder = Path(step.working_directory)
    return str(folder) if folder.is_absolute() and not folder.is_relative_to("/workspace") else ""


def _check(step: Step, values: Values) -> str:
    """It runs in the folder that the step works in."""
    command = render_shell(step.verify, values) if step.type == "agent" else ""
    if command and step.working_directory and not _outside_folder(step):
        return f"cd {shlex.quote(step.working_directory)} && {command}"
    return command


def _call(step: Step, values: Values) -> Call | None:
    arguments: dict[str, Any]
    if step.type == "agent":
        return None
    if step.type == "exec":
        command = shlex.join([render(step.prompt, values), *step.args])
        arguments = {"command": command, "working_dir": step.working_directory or "."}
    else:
        arguments = render_json(step.tool_args, values)
        if step.tool_name == _SHELL and isinstance(command := step.tool_args.get("command", ""), str):
            arguments["command"] = render_shell(command, values)
    return Call(name=_SHELL if step.type == "exec" else step.tool_name, arguments=json.dumps(arguments))


def _preamble(run: Run) -> str:
    step = run.step
    lines = [f"This is the step {step.id!r} of the workflow {run.workflow_id!r}. Nobody is there to answer questions."]
    if step.working_directory and not _outside_folder(step):
        lines.append(f"Work in the folder {step.working_directory}.")
    if step.inject_prior_results and run.session_mode == "isolated":
        most = step.prior_result_max_chars
        lines += [
            f"The step {state.id!r} ({state.status}): {(state.result or state.error or '')[:most]}"
            for state in run.step_states
            if state.status in ("done", "failed")
        ]
    return "\n".join(lines)
