"""The operations as tools of our own bots. A bot gets those that it names."""

import asyncio
from functools import cache, partial
from pathlib import Path
from typing import Any

from watchbill.agents import Tool, ToolResult, ToolSchema, Turn
from watchbill.base.errors import WatchbillError
from watchbill.coord import Workspace, WorkspaceView
from watchbill.loop.hooks.state import State
from watchbill.loop.operations import OPERATIONS, perform
from watchbill.loop.seat import Seat

TOOL_NAMES = {f"watchbill_{name}": name for name in OPERATIONS}

_REPO = {"type": "string", "description": "The repo's folder."}


def named_tools(turn: Turn, view: WorkspaceView | None = None) -> list[Tool]:
    """Unless the turn works in a repo, each call says which one it means."""
    names = [name for name in dict.fromkeys(turn.draft.equipment.local_tools) if name in TOOL_NAMES]
    return [
        Tool(_schema(name, bool(view) or _is_in_repo(turn)), partial(_run, TOOL_NAMES[name], view)) for name in names
    ]


def seat_of(turn: Turn, workspace: Workspace, name: str = "") -> Seat:
    return Seat(workspace, turn.bot.id, str(turn.session_id), "watchbill", str(turn.transcript), name)


@cache
def _schema(name: str, placed: bool) -> ToolSchema:
    operation = OPERATIONS[TOOL_NAMES[name]]
    parameters = operation.parameters()
    if not placed:
        parameters["properties"]["repo"] = _REPO
        parameters["required"].append("repo")
    return ToolSchema(name, operation.description(), parameters)


async def _run(operation: str, view: WorkspaceView | None, turn: Turn, arguments: dict[str, Any]) -> ToolResult:
    arguments = dict(arguments)
    repo = arguments.pop("repo", None)
    seat = seat_of(turn, view.workspace, view.agent) if view else seat_of(turn, _workspace(turn, repo))
    return ToolResult(await asyncio.to_thread(perform, operation, seat, arguments))


def _is_in_repo(turn: Turn) -> bool:
    """The bot's own folder does not count, wherever it lies."""
    folder = Path(turn.request.cwd)
    return folder != turn.folders.own and (Workspace.around(folder).root / ".git").exists()


def _workspace(turn: Turn, repo: object) -> Workspace:
    """A model may name only a repo that its user has opened to agents."""
    if _is_in_repo(turn):
        return Workspace.around(Path(turn.request.cwd))
    if isinstance(repo, str) and repo.isprintable() and repo.startswith(("/", "~/")):
        workspace = Workspace.around(Path(repo).expanduser())
        if State(workspace).choices_path.exists():
            return workspace
    raise WatchbillError(f"{repo!r} is not a repo in which `watchbill setup` was run.", "Give its full path as `repo`.")
