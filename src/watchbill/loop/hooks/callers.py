"""Who calls the MCP server."""

from pathlib import Path
from typing import Any

from watchbill.base.text import storable_json
from watchbill.coord import Workspace
from watchbill.loop.hooks.state import State
from watchbill.loop.seat import Seat


class Callers:
    """A call is made as the session whose hook announced it, so that its leases do not block its own edits.

    A client without our hooks is one session for as long as it is connected.
    """

    def __init__(self, folder: Path | None, connection_id: str) -> None:
        self._workspace = Workspace.around(folder or Path())
        self._connection_id = connection_id
        self._last: Seat | None = None

    def seat(self, tool: str, arguments: dict[str, Any], client: str) -> Seat:
        self._workspace.check_project("Start `watchbill mcp` with --root REPO.")
        self._last = State(self._workspace).take_caller(tool, storable_json(arguments)) or self._last
        return self._last or Seat(self._workspace, client, self._connection_id)
