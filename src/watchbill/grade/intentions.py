"""Which files a tool call is about to change, as far as its arguments say."""

import os
from typing import Any

from watchbill.grade.adapters.tools import parse_call
from watchbill.grade.events import Command, Place


def edited_paths(tool: str, arguments: Any, cwd: str) -> list[str]:
    """For a call of any harness's edit tool or shell."""
    call = parse_call(Place("", 0), "", tool, arguments, cwd)
    paths = _named_by(call.command, cwd) if call.command else [edit.path for edit in call.edits or ()]
    return list(dict.fromkeys(paths))


def _named_by(command: Command, project: str) -> list[str]:
    """A formatter or a merge names no file, and only says that something in a folder may change."""
    from watchbill.grade.evidence import paths, plan  # An edit tool's hook has no need of the shell's parser.
    from watchbill.grade.evidence.changes import Change

    if plan.only_looks(command.text):
        return []
    planned = plan.plan_of(command.text, command.cwd, project)
    folders = {paths.resolve(step.cwd, command.cwd, project) for step in planned.flow.steps}
    return [
        change.path
        for _, change in planned.effects
        if isinstance(change, Change) and "$" not in change.path and paths.nature(change.path, project) != "scratch"
        if not os.path.isdir(change.path) or (change.action == "delete" and change.path not in folders)
    ]
