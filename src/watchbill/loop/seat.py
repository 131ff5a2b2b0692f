"""One session's place in a repo, whether it is a bot's or a harness's."""

import zlib
from typing import NamedTuple

from watchbill import coord
from watchbill.coord import Leases, Workspace


class Seat(NamedTuple):
    """Leases and handoffs belong to the session. Tasks and messages outlive it, so they go to its `role`."""

    workspace: Workspace
    role: str
    """The harness's key, or the bot's id."""
    session_id: str
    harness: str = ""
    """Whose kind of transcript it has, if it has one."""
    transcript: str | None = None
    given_name: str = ""

    @property
    def name(self) -> str:
        return self.given_name or session_name(self.role, self.session_id)

    @property
    def leases(self) -> Leases:
        """The hook before an edit needs only these, and would spend a tenth of its time on loading the whole view."""
        return Leases(self.workspace, self.name)

    @property
    def view(self) -> "coord.WorkspaceView":
        return coord.WorkspaceView(self.workspace, self.name)

    @property
    def role_view(self) -> "coord.WorkspaceView":
        return coord.WorkspaceView(self.workspace, self.role)


def session_name(role: str, session_id: str) -> str:
    """A checksum, as no one part of an id tells sessions apart: some begin with the time."""
    return f"{role}-{zlib.crc32(session_id.encode()):08x}"
