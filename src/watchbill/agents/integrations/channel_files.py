"""For a tool that keeps a file in the workspace of its turn's channel."""

from collections.abc import Callable

from watchbill.agents.folders import editing
from watchbill.agents.tools.turn_variables import current_turn
from watchbill.base.errors import WatchbillError
from watchbill.base.files import write_atomic

_BYTE_ORDER_MARK = "\ufeff"


def edit_channel_file(name: str, change: Callable[[str], str]) -> None:
    """Replace the file's text with `change(text)`, one writer at a time. It blocks, so call it from a sync tool.

    A missing file is empty. `change` sees plain line ends, and the file keeps its own.
    """
    turn = current_turn.get()
    assert turn, "only a tool that is being called has a channel"
    path = turn.folders.channel(turn.channel.id) / name
    if not turn.channel.config.channel_workspace_enabled:
        raise WatchbillError("This channel has no workspace.", "Set channel_workspace_enabled in its config.")
    if not turn.folders.holds(path):
        raise WatchbillError(f"{name} is not a plain file of the channel's workspace.")
    with editing(path):
        old = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
        new = change(old.removeprefix(_BYTE_ORDER_MARK).replace("\r\n", "\n"))
        new = _BYTE_ORDER_MARK * old.startswith(_BYTE_ORDER_MARK) + new.replace("\n", "\r\n" if "\r\n" in old else "\n")
        write_atomic(path, new.encode(errors="surrogateescape"))
